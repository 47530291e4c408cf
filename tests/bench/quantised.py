"""The speed and memory of quantised GGUFs, beside llama.cpp on the same file."""

import statistics
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from harness import ALL_OFF, GIB, Bench, Figures, in_turn, show_target, show_times
from memory_limit import memory_limit
from mixture_shapes import MIXTURES
from speed import ON_THE_CPU, speed_up

RACE = "a prompt of 512, and tokens after one of 16"


def run_gguf(bench: Bench, folder: Path, prompt: int, new_tokens: int, *flags: object) -> Figures:
    """Runs Layerlane, and adds the error of the time per token that it predicted."""
    run = bench.layerlane(folder / "model.gguf", prompt, new_tokens, *flags)
    if new_tokens == 1:
        return run
    return run | {"prediction_error": run["predicted"]["seconds_per_token"] / run["seconds_per_token"] - 1}


def show_prediction(bench: Bench, figures: Figures) -> None:
    bench.gguf_prediction_errors.append(abs(figures["prediction_error"]))
    print(f"  the predicted time per token, against the measured: {figures['prediction_error']:+.0%}")


def show_median_prediction(bench: Bench) -> None:
    errors = bench.gguf_prediction_errors
    what = f"median error of the time per token, over {len(errors)} GGUFs so far"
    show_target(what, statistics.median(errors), at_most=0.1)


def race_in_ram(bench: Bench, model: Path) -> dict[str, Figures]:
    runs = in_turn(
        bench.rounds,
        {
            "our tokens": partial(run_gguf, bench, model, 16, 32, *ON_THE_CPU),
            "their tokens": partial(bench.run_peer, "llama.cpp", model, 16, 32),
            "our prompt": partial(run_gguf, bench, model, 512, 1, *ON_THE_CPU),
            "their prompt": partial(bench.run_peer, "llama.cpp", model, 512, 1),
        },
    )
    return {
        name: runs[f"{whose} tokens"] | {"prefill_seconds": runs[f"{whose} prompt"]["prefill_seconds"]}
        for name, whose in (("Layerlane", "our"), ("llama.cpp", "their"))
    }


def gguf(bench: Bench) -> None:
    """the 1.7B shape in RAM as Q4_K_M, Q8_0, IQ4_XS and MXFP4, against llama.cpp"""
    for mix in bench.mixes:
        with bench.model("1.7B", mix) as model:
            size = (model / "model.gguf").stat().st_size
            if mix == bench.mixes[0]:
                bench.cli("calibrate", model / "model.gguf")
            results = race_in_ram(bench, model)
        show_times(f"1.7B shape, {mix}, {size / 1e9:.2f} GB in RAM: {RACE}", results)
        wanted = 1.2 if mix == "Q4_K_M" else 1.0
        show_target("per token, against llama.cpp", speed_up(results, "Layerlane", "llama.cpp"), at_least=wanted)
        prompt = speed_up(results, "Layerlane", "llama.cpp", "prefill_seconds")
        show_target("prompt, against llama.cpp", prompt, at_least=1.0)
        show_prediction(bench, results["Layerlane"])
    show_median_prediction(bench)


def gguf_disk(bench: Bench) -> None:
    """the 7B shape as Q4_K_M, 1.5 times the memory allowed, against llama.cpp; may take all other free RAM"""
    with bench.model("7B", "Q4_K_M") as model:
        size = (model / "model.gguf").stat().st_size
        budget = GIB // 8 if bench.simulates else size * 2 // 3
        bench.cli("calibrate", model / "model.gguf")
        # A budget leaves out the program itself, so both get that much more.
        limit = nullcontext("nothing") if bench.simulates else memory_limit(bench, budget + bench.idle_bytes)
        with limit as means:
            results = in_turn(
                bench.rounds,
                {
                    "Layerlane": partial(run_gguf, bench, model, 8, 8, "--max-memory", f"0=0,cpu={budget}"),
                    "llama.cpp": partial(bench.run_peer, "llama.cpp", model, 8, 4, repacks=False),
                },
            )
    show_times(f"7B shape, Q4_K_M, {size / 1e9:.2f} GB, each held to {budget / 1e9:.2f} GB by {means}", results)
    show_target("per token, against llama.cpp", speed_up(results, "Layerlane", "llama.cpp"), at_least=3)
    resident = results["Layerlane"]["resident_bytes"] - bench.idle_bytes
    show_target("peak resident memory less the idle engine's, against the budget", resident / budget, at_most=1)
    show_prediction(bench, results["Layerlane"])
    show_median_prediction(bench)


def mixtures(bench: Bench) -> None:
    """the Qwen3.5-35B-A3B and gpt-oss-20b shapes in 4 bits, with fewer layers to fit in RAM, against llama.cpp"""
    for shape, sizes in MIXTURES.items():
        with bench.mixture(shape, "cut") as model:
            size = (model / "model.gguf").stat().st_size
            bench.cli("calibrate", model / "model.gguf")
            results = race_in_ram(bench, model)
        show_times(f"{shape} shape with {sizes['cut'].layers} layers, {size / 1e9:.2f} GB in RAM: {RACE}", results)
        for what, figure in (("per token", "seconds_per_token"), ("prompt", "prefill_seconds")):
            show_target(f"{what}, against llama.cpp", speed_up(results, "Layerlane", "llama.cpp", figure), at_least=1.0)
        show_prediction(bench, results["Layerlane"])


def mixtures_disk(bench: Bench) -> None:
    """the same two shapes with all their layers, within 7.5 GiB, against llama.cpp; may take all other free RAM"""
    budget = GIB // 8 if bench.simulates else 15 * GIB // 2
    for shape in MIXTURES:
        with bench.mixture(shape, "whole") as model:
            size = (model / "model.gguf").stat().st_size
            bench.cli("calibrate", model / "model.gguf")
            ours = partial(run_gguf, bench, model, 16, 32, "--max-memory", f"0=0,cpu={budget}")
            limit = nullcontext("nothing") if bench.simulates else memory_limit(bench, budget + bench.idle_bytes)
            with limit as means:
                # Whichever runs first is slowed while the system makes room for it.
                ours()
                results = in_turn(
                    bench.rounds,
                    {
                        "Layerlane": ours,
                        "Layerlane, all off": partial(ours, *ALL_OFF),
                        "llama.cpp": partial(bench.run_peer, "llama.cpp", model, 16, 32, repacks=False),
                    },
                )
        show_times(f"{shape} shape, {size / 1e9:.2f} GB, each held to {budget / 1e9:.2f} GB by {means}", results)
        show_target("per token, against llama.cpp", speed_up(results, "Layerlane", "llama.cpp"), at_least=2)
        show_target(
            "time per token, against all off", speed_up(results, "Layerlane, all off", "Layerlane"), at_most=1.05
        )
        resident = results["Layerlane"]["resident_bytes"] - bench.idle_bytes
        show_target("peak resident memory less the idle engine's, against the budget", resident / budget, at_most=1)
        show_prediction(bench, results["Layerlane"])
