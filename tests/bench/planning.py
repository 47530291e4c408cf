"""The cases for the planner, its predictions and its exports."""

import json
import random
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import CLI, GIB, HERE, Bench, Figures, in_turn, show_target

LLAMA_405B = {
    "model_type": "llama",
    "dtype": "bfloat16",
    "vocab_size": 128256,
    "hidden_size": 16384,
    "intermediate_size": 53248,
    "num_hidden_layers": 126,
    "num_attention_heads": 128,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
}
MIB = 2**20


class Run(NamedTuple):
    model: object
    prompt: int
    flags: str

    def name(self) -> str:
        return f"{Path(str(self.model)).name}, {self.prompt} tokens {self.flags}"


def process_seconds(*words: object) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run([CLI, *map(str, words)], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(9))


def planner(bench: Bench) -> None:
    """how long planning takes, from a Llama-405B config"""
    config = bench.folder / "config.json"
    config.write_text(json.dumps(LLAMA_405B))
    print(f"\nPlanning, in seconds; loading LibTorch takes {process_seconds('--version'):.3f} of each process")
    show_target("plan, 405B, as a whole process", process_seconds("plan", config), at_most=0.5)
    show_target("the same for four cards", process_seconds("plan", config, "--machine", "h100,h100,l4,t4"), at_most=0.5)

    request = json.dumps({"protocol": 1, "id": 1, "type": "open", "model": {"path": str(config)}})
    opened = subprocess.run([CLI, "serve"], input=request, capture_output=True, text=True, check=True).stdout
    figures = json.loads(subprocess.check_output([CLI.with_name("planner_bench")], input=opened, text=True))
    show_target("re-checking after one move, 405B", figures["recheck_seconds"], at_most=0.016)
    for entries, seconds in figures["plan_seconds"].items():
        show_target(f"an outline of {int(entries):,} entries", seconds, at_most=1)


def compare_predictions(bench: Bench, large: Path, runs: list[Run], lane: str, *common: str) -> None:
    """Memory is compared on `lane`."""

    def once(model: object, length: int, flags: str) -> Figures:
        run = bench.layerlane(model, length, 12, *common, *flags.split())
        predicted, peak = run["predicted"], run["peak_bytes"].get(lane, 0)
        over = predicted["peak_bytes"][lane] - peak
        margins.append(over / max(0.05 * peak, 32 * MIB))
        errors = {
            "prompt": predicted["prefill_seconds"] / run["prefill_seconds"] - 1,
            "token": predicted["seconds_per_token"] / run["seconds_per_token"] - 1,
        }
        single_errors.append(errors["token"])
        return errors | {"over": over}

    margins: list[float] = []
    single_errors: list[float] = []
    cases = {run.name(): partial(once, *run) for run in runs}
    results = in_turn(bench.rounds, {"calibrate": lambda: bench.cli("calibrate", large)} | cases)
    print(f"\nPredicted before each run, against measured\n  {'':74}{'prompt':>8}{'token':>8}{'memory':>12}")
    for name in cases:
        errors = results[name]
        print(f"  {name:74}{errors['prompt']:+8.0%}{errors['token']:+8.0%}{errors['over'] / MIB:+8.1f} MiB")
    prompts, tokens = ([results[name][phase] for name in cases] for phase in ("prompt", "token"))
    show_target("median error of the time per token", statistics.median(map(abs, tokens)), at_most=0.1)
    print(f"  the same over single runs, not medians of rounds: {statistics.median(map(abs, single_errors)):.3f}")
    show_target("median error of the prompt's time", statistics.median(map(abs, prompts)), at_most=0.15)
    show_target("memory over the measured, as a share of 5% or 32 MiB", max(margins), at_most=1)
    print("  never below the measured:", min(margins) >= 0)


def varied_runs(large: Path) -> list[Run]:
    gpt2, smollm2 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
    runs: list[tuple[object, int, str]] = [
        ("demo", 8, ""),
        ("demo", 1000, ""),
        ("demo", 64, "--batch 16"),
        ("demo", 8, "--max-memory cpu=60MiB"),
        (gpt2, 8, ""),
        (gpt2, 900, ""),
        (gpt2, 128, "--batch 4"),
        (gpt2, 8, "--dtype bfloat16"),
        (gpt2, 8, "--store-as int8"),
        (gpt2, 32, "--max-memory cpu=400MiB"),
        (gpt2, 8, "--max-memory cpu=100MiB"),
        (gpt2, 8, "--max-memory cpu=250MiB --disk-reads buffered"),
        (smollm2, 8, ""),
        (smollm2, 1500, ""),
        (smollm2, 64, "--batch 8 --dtype float32"),
        (smollm2, 8, "--max-memory cpu=200MiB"),
        (smollm2, 8, "--max-memory cpu=100MiB --store-as int8"),
        (large, 8, ""),
        (large, 512, ""),
        (large, 8, "--batch 3"),
        (large, 8, "--batch 24"),
        (large, 8, "--store-as fp8"),
        (large, 8, f"--max-memory cpu={GIB}"),
        (large, 8, "--max-memory cpu=1900MiB"),
    ]
    return [Run(*run) for run in runs]


def prediction(bench: Bench) -> None:
    """predicted against measured time and memory, over varied runs on the CPU"""
    with bench.model("1.1B", "sharded") as large:
        compare_predictions(bench, large, varied_runs(large), "cpu", "--simulate-gpus", "0")


def exports(bench: Bench) -> None:
    """maps exported from random plans, loaded by transformers: a check, not a measurement"""
    draw = random.Random(1)
    project = bench.folder / "dragged.layerlane"
    snippets, expected = [], []
    for model in sorted((HERE.parent / "fixtures/models").iterdir()):
        if (model / "inputs.safetensors").exists():
            continue  # It does not continue text.
        paths = [module["path"] for module in bench.cli("inspect", model)["modules"] if module["bytes"]]
        for share_on_disk in (0.1, 0.5, 1):
            lanes = {path: "disk" if draw.random() < share_on_disk else "cpu" for path in ["", *draw.sample(paths, 8)]}
            plan = {"name": "dragged", "placements": {path: {"lane": lane} for path, lane in lanes.items()}}
            header = {"format": "layerlane-project", "version": 1, "model": {"path": str(model)}}
            project.write_text(json.dumps(header | {"plans": [plan]}))
            snippets.append(bench.cli("export", project, "--to", "python")["text"])
            expected.append(bench.cli("run", project, "--input-ids", "3,4,5", "--max-new-tokens", 8)["token_ids"])
    generated = bench.peer("snippets", snippets=snippets, prompt=[3, 4, 5], new_tokens=8)["token_ids"]
    same = sum(ours == theirs for ours, theirs in zip(expected, generated, strict=True))
    print(f"\n{len(snippets)} exported Python snippets, run by transformers")
    show_target("the share that generate the same tokens", same / len(snippets), at_least=1)
