"""The cases for exported graphs."""

import shutil

from harness import GIB, Bench, Figures, in_turn, prompt_of, show_target, show_times
from speed import ON_THE_CPU, speed_up

BUDGET = GIB // 2
WITHIN_BUDGET = ("--max-memory", f"0=0,cpu={BUDGET}")


def show_budget(bench: Bench, figures: Figures) -> None:
    resident = figures["resident_bytes"] - bench.idle_bytes
    show_target("peak resident memory less the idle engine's, against 512 MiB", resident / BUDGET, at_most=1)


def graph(bench: Bench) -> None:
    """the 1.1B shape as the helper exports it, generating in RAM and within 512 MiB, against eager Python"""
    with bench.model("1.1B", "sharded") as model:
        exporting = bench.peer("helper", folder=str(model))
        archive = model / "model.pt2"
        results = in_turn(
            bench.rounds,
            {
                "exported": lambda: bench.layerlane(archive, 128, 16, *ON_THE_CPU),
                "eager Python": lambda: bench.run_peer("accelerate", model, 128, 16, placement={"device_map": "cpu"}),
                "built in": lambda: bench.layerlane(model, 128, 16, *ON_THE_CPU),
                "exported, within 512 MiB": lambda: bench.layerlane(archive, 128, 16, *WITHIN_BUDGET),
            },
        )
        archive.unlink()  # Other cases use this folder.
    show_times("1.1B shape, bf16, 128-token prompt", results)
    for what, figure in (("prompt", "prefill_seconds"), ("per token", "seconds_per_token")):
        show_target(f"{what}, against eager Python", speed_up(results, "exported", "eager Python", figure), at_least=1)
    held = results["exported, within 512 MiB"]
    show_budget(bench, held)
    print("  the same tokens within 512 MiB as in RAM:", held["token_ids"] == results["exported"]["token_ids"])
    print(f"  exporting took {exporting['resident_bytes'] / 1e9:.2f} GB of RAM")


def graph_archive(bench: Bench) -> None:
    """the same in float32 by a plain torch.export.save, which is 4.4 GB: one pass, against eager Python"""
    bench.require_space("1.1B", 3)
    folder = bench.folder / "archive"
    folder.mkdir()
    archive, prompt = folder / "model.pt2", prompt_of(128)
    run = ("run", archive, "--inputs", folder / "inputs.safetensors", "--warm-ups", 1, "--outputs")
    outputs = {name: str(folder / f"{name}.safetensors") for name in ("ram", "budget", "eager")}
    with bench.model("1.1B", "sharded") as model:
        bench.peer("export", folder=str(model), prompt=prompt, target=str(folder))
        results = in_turn(
            bench.rounds,
            {
                "exported": lambda: bench.cli(*run, outputs["ram"], *ON_THE_CPU),
                "eager Python": lambda: bench.peer("one pass", folder=str(model), prompt=prompt, file=outputs["eager"]),
                "exported, within 512 MiB": lambda: bench.cli(*run, outputs["budget"], *WITHIN_BUDGET),
            },
        )
    print(f"\n1.1B shape, fp32, in an archive of {archive.stat().st_size / 1e9:.2f} GB: one pass over 128 tokens")
    for name, figures in results.items():
        print(f"  {name:34}{figures['prefill_seconds']:>8.3f} s")
    show_target("against eager Python", speed_up(results, "exported", "eager Python", "prefill_seconds"), at_least=1)
    show_budget(bench, results["exported, within 512 MiB"])
    for other, words in (("budget", "those within 512 MiB"), ("eager", "eager Python's")):
        apart = bench.peer("distance", files=[outputs["ram"], outputs[other]])
        print(f"  logits of up to {apart['largest']:.1f} differ from {words} by {apart['difference']:.2g}")
    shutil.rmtree(folder)
