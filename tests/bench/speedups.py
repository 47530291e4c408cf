"""The cases for packing, drafts and making way for other programs. Their models have real weights."""

import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from harness import ALL_OFF, CLI, GIB, NO_DRAFTS, Bench, Figures, in_turn, run_process, show_target, show_times
from planning import varied_runs
from speed import ON_THE_CPU, speed_up

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DRAFT = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = (
    "Explain in detail why the sky is blue by day and red at sunset.",
    "Write a Python function that merges two sorted lists, with a docstring and a few tests.",
    "Write a long story about a lighthouse keeper who finds a message in a bottle.",
    "A train covers 150 km in 2 hours, and then 210 km in 3 hours. Work out its average speed, step by step.",
    "Plan three days in Lisbon for a family with two small children.",
    "Write a polite email to my landlord: the heating has been broken for a week, and I want the rent reduced.",
    "What caused the fall of the Western Roman Empire? Give several reasons.",
    "Compare electric and petrol cars for someone who drives 40 km a day, with their pros and cons.",
)
# Two runs of the same thing differ by up to this on a quiet machine.
NOISE = 1.05


def chat(bench: Bench, contenders: dict[str, Sequence[object]]) -> dict[str, Figures]:
    """Has each answer every prompt, in turn. A time per token is the mean over all the tokens of all the answers."""
    tokens = 3 if bench.simulates else 128
    model = DRAFT if bench.simulates else MODEL
    bench.cli("calibrate", model)
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for prompt in PROMPTS[:1] if bench.simulates else PROMPTS:
        for name, flags in contenders.items():
            runs[name].append(bench.cli("run", model, "--chat", "--prompt", prompt, "--max-new-tokens", tokens, *flags))
    answers = [[run["token_ids"] for run in each] for each in runs.values()]
    results = {}
    for name, each in runs.items():
        counts = [len(run["token_ids"]) - run["prompt_tokens"] for run in each]
        results[name] = {
            "prefill_seconds": statistics.median(run["prefill_seconds"] for run in each),
            "seconds_per_token": statistics.fmean([run["seconds_per_token"] for run in each], counts),
            "tokens_per_pass": sum(counts) / sum(run["passes"] for run in each),
            "same": all(answer == answers[0] for answer in answers),
            "tokens": sum(counts),
        }
    return results


def show_chat(title: str, results: dict[str, Figures]) -> None:
    first = next(iter(results.values()))
    show_times(f"SmolLM2-1.7B-Instruct, bf16, {title}: {first['tokens']} tokens in {len(PROMPTS)} answers", results)
    print("  tokens a pass:", ", ".join(f"{name} {each['tokens_per_pass']:.2f}" for name, each in results.items()))
    show_target("all give the same tokens", first["same"], at_least=1)


def drafts(bench: Bench) -> None:
    """SmolLM2-1.7B within 2 GiB, on eight chat prompts: with packing and drafts, and without"""
    budget = ("--max-memory", f"0=0,cpu={2 * GIB}")
    results = chat(
        bench, {"all off": (*budget, *ALL_OFF), "default": budget, "with a draft": (*budget, "--draft", DRAFT)}
    )
    show_chat("2 GiB budget", results)
    show_target("per token, the default against all off", speed_up(results, "default", "all off"), at_least=2.5)
    show_target("per token, with the 135M as its draft", speed_up(results, "with a draft", "all off"), at_least=3.5)


def packing(bench: Bench) -> None:
    """the same in RAM, with packing and without"""
    results = chat(
        bench, {"all off": (*ON_THE_CPU, *ALL_OFF), "packed": (*ON_THE_CPU, *NO_DRAFTS), "default": ON_THE_CPU}
    )
    show_chat("in RAM", results)
    show_target("per token, packed against not", speed_up(results, "packed", "all off"), at_least=1.25)
    show_target(
        "time per token, the default against packed alone", speed_up(results, "packed", "default"), at_most=NOISE
    )


def defaults(bench: Bench) -> None:
    """the default against all speed-ups off, over the runs of the case prediction"""
    print(f"\nThe default's time, against that with all speed-ups off\n  {'':74}{'prompt':>8}{'token':>8}")
    ratios = []
    with bench.model("1.1B", "sharded") as large:
        bench.cli("calibrate", large)
        for run in varied_runs(large):
            once = partial(bench.layerlane, run.model, run.prompt, 24, "--simulate-gpus", "0", *run.flags.split())
            results = in_turn(bench.rounds, {"on": partial(once, "--draft", "auto"), "off": partial(once, *ALL_OFF)})
            ratios.append(
                [speed_up(results, "off", "on", figure) for figure in ("prefill_seconds", "seconds_per_token")]
            )
            print(f"  {run.name():74}{ratios[-1][0]:8.2f}{ratios[-1][1]:8.2f}", flush=True)
    show_target("the worst per token", max(token for _, token in ratios), at_most=NOISE)
    show_target("the median for the prompt", statistics.median(prompt for prompt, _ in ratios), at_most=NOISE)


@contextmanager
def busy_programs(count: int) -> Iterator[None]:
    programs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for program in programs:
            program.kill()
            program.wait()


def busy(bench: Bench) -> None:
    """the default number of threads against one thread, beside one and two busy programs"""
    text = " ".join(PROMPTS)
    for model, tokens in ((DRAFT, 64), (MODEL, 16))[: 1 if bench.simulates else 2]:
        # Not through Bench.cli, which names a number of threads.
        run = partial(run_process, CLI, "run", model, "--json", "--prompt", text, "--max-new-tokens", tokens)
        run = partial(run, *ON_THE_CPU, *NO_DRAFTS)
        for count in (1, 2):
            with busy_programs(count):
                results = in_turn(bench.rounds, {"default": run, "one thread": partial(run, "--threads", 1)})
            show_times(f"{model}, in RAM, beside {count} busy", results)
            for what, figure in (("time per token", "seconds_per_token"), ("the prompt's time", "prefill_seconds")):
                show_target(
                    f"{what}, against one thread", speed_up(results, "one thread", "default", figure), at_most=1.1
                )
