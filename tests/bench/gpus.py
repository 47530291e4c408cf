"""The cases that need a real GPU."""

import json
from pathlib import Path

from harness import CLI, GIB, Bench, Figures, generating, in_turn, run_process, show_target, show_times
from planning import MIB, Run, compare_predictions
from shapes import SHAPES
from speed import speed_up

# A first call loads the card's kernels, which takes longer than the prompt.
WARM = ("--warm-ups", "1")


def has_gpu(bench: Bench, case: str) -> bool:
    found = bench.simulates or "pinned_bytes_per_second" in bench.limits
    if not found:
        print(f"\nThere is no GPU, so the case {case} is skipped.")
    return found


def with_second_half_on(bench: Bench, lane: object) -> dict[str, object]:
    layers = SHAPES[bench.shape("1.1B")].layers
    ends: dict[str, object] = dict.fromkeys(("model.embed_tokens", "model.norm", "model.rotary_emb", "lm_head"), 0)
    return ends | {f"model.layers.{layer}": 0 if layer < layers // 2 else lane for layer in range(layers)}


def map_file(bench: Bench, lane: object) -> Path:
    file = bench.folder / f"half-on-{lane}.json"
    file.write_text(json.dumps(with_second_half_on(bench, lane)))
    return file


def against_accelerate(bench: Bench, model: Path, lane: object, title: str, **others: str) -> dict[str, Figures]:
    def ours(*flags: str) -> Figures:
        return bench.layerlane(model, 128, 32, "--device-map", map_file(bench, lane), *WARM, *flags)

    def theirs() -> Figures:
        device_map = with_second_half_on(bench, lane)
        if bench.simulates:
            device_map = {path: "cpu" if place == 0 else place for path, place in device_map.items()}
        return bench.run_peer("accelerate", model, 128, 32, placement={"device_map": device_map}, warm=True)

    results = in_turn(
        bench.rounds,
        {"Layerlane": ours}
        | {f"Layerlane, {name}": lambda flag=flag: ours(flag) for name, flag in others.items()}
        | ({"accelerate": theirs} if bench.has_peers else {}),
    )
    show_times(f"1.1B shape, bf16, 128-token prompt, {title}", results)
    return results


def show_lead(what: str, results: dict[str, Figures], ours: str, at_least: float) -> None:
    if "accelerate" in results:
        show_target(what, speed_up(results, ours, "accelerate"), at_least=at_least)


def gpu(bench: Bench) -> None:
    """the 1.1B shape on a real GPU, whole and with half its layers streamed to it"""
    if not has_gpu(bench, "gpu"):
        return
    with bench.model("1.1B", "sharded") as model:
        results = against_accelerate(bench, model, 0, "on the GPU", unprofiled="--no-profile")
        show_lead("per token, against accelerate", results, "Layerlane", at_least=1)
        print(f"  profiling on against off: {speed_up(results, 'Layerlane, unprofiled', 'Layerlane'):.3f}")

        results = against_accelerate(bench, model, "cpu", "half streamed from RAM")
        show_lead("per token, against accelerate", results, "Layerlane", at_least=1.5)
        streamed = bench.cli("plan", model, "--device-map", map_file(bench, "cpu"))["lanes"]["cpu"]["weight_bytes"]
        rate = streamed / results["Layerlane"]["seconds_per_token"]
        if pinned := bench.limits.get("pinned_bytes_per_second"):
            show_target(f"copy rate, against a pinned copy's {pinned / 1e9:.1f} GB/s", rate / pinned, at_least=0.85)

        results = against_accelerate(bench, model, "disk", "half streamed from disk", cached="--disk-reads=buffered")
        show_lead("per token, both from the page cache", results, "Layerlane, cached", at_least=1)


def gpu_prediction(bench: Bench) -> None:
    """predicted against measured time and memory, over varied runs on a real GPU"""
    if not has_gpu(bench, "gpu_prediction"):
        return
    with bench.model("1.1B", "sharded") as small, bench.model("7B", "sharded") as large:
        runs: list[tuple[object, int, str]] = [
            (small, 8, ""),
            (small, 4000, ""),
            (small, 512, "--batch 32"),
            (small, 512, "--dtype float32"),
            (small, 128, "--store-as int8"),
            (small, 128, "--max-memory 0=1GiB --runs-on 0"),
            (small, 128, "--max-memory 0=1GiB,cpu=512MiB --runs-on 0"),
            (large, 8, ""),
            (large, 2000, "--batch 8"),
            (large, 128, "--store-as fp8"),
            (large, 2000, "--max-memory 0=8GiB"),
            (large, 8, "--max-memory 0=8GiB --runs-on 0"),
        ]
        compare_predictions(bench, large, [Run(*run) for run in runs], "0", *WARM)


def gpu_budget(bench: Bench) -> None:
    """default plans on a real GPU of which all but 3 GiB is taken"""
    if not has_gpu(bench, "gpu_budget"):
        return
    runs = [
        (8, "--dtype float32"),
        (4000, "--batch 2"),
        (1000, "--batch 16"),
        (3000, "--batch 3 --dtype float32"),
        (2000, "--batch 8 --store-as int8"),
    ]
    if bench.simulates:
        runs = [(min(length, 32), f"{flags} --simulate-gpus 24MiB") for length, flags in runs]
    with bench.model("1.1B", "sharded") as model:
        commands = [
            [str(CLI), "run", str(model), "--json", *generating(length, 8), *flags.split()] for length, flags in runs
        ]
        if bench.simulates:
            results = [run_process(*command) | {"taken_bytes": 0} for command in commands]
        else:
            results = bench.peer("full card", free=3 * GIB, commands=commands)["runs"]
    print(
        f"\n1.1B shape, with 3 GiB of the card free, in MiB\n  {'':44}{'predicted':>10}{'tensors':>10}{'process':>10}"
    )
    for (length, flags), run in zip(runs, results, strict=True):
        sizes = (
            []
            if "error" in run
            else [run["predicted"]["peak_bytes"]["0"], run["peak_bytes"].get("0", 0), run["taken_bytes"]]
        )
        figures = "".join(f"{size / MIB:10.0f}" for size in sizes) or run["error"].strip()
        print(f"  {f'{length} tokens {flags}':44}{figures}")
    show_target("the share that ran", sum("error" not in run for run in results) / len(results), at_least=1)
