"""The speed and memory cases."""

from pathlib import Path

from harness import (
    ALL_OFF,
    GIB,
    NO_DRAFTS,
    Bench,
    Figures,
    LowerBound,
    disk_lane_spans,
    in_turn,
    read_alone,
    show_target,
    show_times,
    written,
)
from shapes import SHAPES

ON_THE_CPU = ("--max-memory", "0=0")


def speed_up(results: dict[str, Figures], ours: str, theirs: str, figure: str = "seconds_per_token") -> float:
    """How many times as fast as `theirs` `ours` is. It is a lower bound if their time is one."""
    ratio = float(results[theirs][figure] / results[ours][figure])
    return LowerBound(ratio) if isinstance(results[theirs][figure], LowerBound) else ratio


def memory(bench: Bench) -> None:
    """the 1.1B shape in RAM, against both peers"""
    bench.require_space("1.1B", 2)
    with bench.model("1.1B", "sharded") as model, bench.model("1.1B", "gguf") as gguf:
        results = in_turn(
            bench.rounds,
            {
                "Layerlane": lambda: bench.layerlane(model, 128, 32, *ON_THE_CPU),
                "llama.cpp": lambda: bench.run_peer("llama.cpp", gguf, 128, 32),
                "Layerlane, all off": lambda: bench.layerlane(model, 128, 32, *ON_THE_CPU, *ALL_OFF),
                "Layerlane, int8": lambda: bench.layerlane(model, 128, 32, *ON_THE_CPU, "--store-as", "int8"),
                "accelerate": lambda: bench.run_peer("accelerate", model, 128, 32, placement={"device_map": "cpu"}),
            },
        )
    show_times("1.1B shape, bf16, in RAM, 128-token prompt", results)
    for peer, prompt, token in (("accelerate", 5, 1.5), ("llama.cpp", 1.3, 0.95)):
        show_target(f"prompt, against {peer}", speed_up(results, "Layerlane", peer, "prefill_seconds"), at_least=prompt)
        show_target(f"per token, against {peer}", speed_up(results, "Layerlane", peer), at_least=token)
    show_target(
        "per token, int8 against plain bf16", speed_up(results, "Layerlane, int8", "Layerlane, all off"), at_least=1.7
    )
    firsts = (f"{name} {token}" for name, figures in results.items() for token in figures["token_ids"][128:129])
    print("  first new token:", ", ".join(firsts))


def seconds_per_byte_in_ram(bench: Bench) -> float:
    with bench.model("1.1B", "sharded") as model:
        return float(bench.layerlane(model, 8, 16, *ON_THE_CPU)["seconds_per_token"] / SHAPES["1.1B"].size())


def within_budget(bench: Bench, model: Path, budget: int, tokens: int, rounds: int, computing: float) -> Figures:
    """Runs the default plan for a budget, and sets it against the disk's own rate."""
    project = bench.folder / f"{model.name}-{budget}.layerlane"
    flags = ("--max-memory", f"0=0,cpu={budget}", "--context", 8 + tokens, *NO_DRAFTS, "-o", project)
    plan = bench.cli("plan", model, *flags)
    spans = disk_lane_spans(model, plan["device_map"])
    results = in_turn(
        rounds, {"Layerlane": lambda: bench.layerlane(project, 8, tokens), "reading alone": lambda: read_alone(spans)}
    )
    results["computing alone"] = {"seconds_per_token": computing}
    ours, needed = results["Layerlane"], sum(length for _, _, length in spans)
    show_times(f"{model.name}, bf16, {budget / GIB:g} GiB budget: {needed / 1e9:.2f} GB a token on disk", results)
    limit = max(results["reading alone"]["seconds_per_token"], computing)
    show_target("time per token, against the larger of the two", ours["seconds_per_token"] / limit, at_most=1.15)
    # The kernel counts the whole process, so a shorter run takes loading and the last read-ahead out of it.
    per_token = (ours["read_bytes"] - bench.layerlane(project, 8, 3)["read_bytes"]) / (tokens - 3)
    show_target("bytes from the drive per token, against those needed", per_token / needed, at_most=1.05)
    resident = ours["resident_bytes"] - bench.idle_bytes
    show_target("peak resident memory less the idle engine's, against the budget", resident / budget, at_most=1)
    return ours


def disk(bench: Bench) -> None:
    """the 1.1B shape with part of it on the disk lane"""
    computing = seconds_per_byte_in_ram(bench) * SHAPES["1.1B"].size()
    with bench.model("1.1B", "sharded") as model:
        for budget in (GIB // 4, GIB, 15 * GIB // 8):
            within_budget(bench, model, budget, 16, bench.rounds, computing)


def large(bench: Bench) -> None:
    """the 13B shape (26 GB), against both peers; needs 28 GB of disk and is meant for 24 GiB of RAM"""
    bench.require_space("13B", 1)
    computing = seconds_per_byte_in_ram(bench) * SHAPES["13B"].size()
    placement = {"device_map": "auto", "max_memory": {"cpu": 18 * GIB}}
    with bench.model("13B", "sharded") as model:
        results = {
            "Layerlane": within_budget(bench, model, 18 * GIB, 8, 1, computing),
            "Layerlane, all off": bench.layerlane(model, 8, 8, "--max-memory", f"0=0,cpu={18 * GIB}", *ALL_OFF),
            "accelerate": bench.run_peer("accelerate", model, 8, 8, placement=placement),
        }
    with bench.model("13B", "gguf") as gguf:
        results["llama.cpp"] = bench.run_peer("llama.cpp", gguf, 8, 8)
    show_times("13B shape, bf16, 18 GiB budget", results)
    for peer in ("accelerate", "llama.cpp"):
        show_target(f"per token, against {peer}", speed_up(results, "Layerlane", peer), at_least=10)
        print(f"  prompt, against {peer}: {written(speed_up(results, 'Layerlane', peer, 'prefill_seconds'), 3)}")
    with bench.model("13B", "single") as model:
        for budget, tokens in ((18 * GIB, 8), (GIB, 5)):
            ids = within_budget(bench, model, budget, tokens, 1, computing)["token_ids"]
            print("  the same tokens as from the shards:", ids == results["Layerlane"]["token_ids"][: len(ids)])


def profiling(bench: Bench) -> None:
    """gpt2 with and without the profiling hooks"""
    gpt2 = "openai-community/gpt2"
    results = in_turn(
        5 * bench.rounds,
        {
            "profiling on": lambda: bench.layerlane(gpt2, 8, 48, *ON_THE_CPU),
            "profiling off": lambda: bench.layerlane(gpt2, 8, 48, *ON_THE_CPU, "--no-profile"),
        },
    )
    show_times("gpt2, fp32, in RAM", results)
    show_target("time per token, on against off", speed_up(results, "profiling off", "profiling on"), at_most=1.03)
