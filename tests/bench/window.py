"""The case for the window."""

import json
import os
import statistics
import time
from pathlib import Path

from harness import CLI, HERE, Bench, Figures, run_process, show_target

MIB = 2**20
LAYERS, EXPERTS = 50, 1000


def write_mixture(folder: Path) -> None:
    """A checkpoint whose tree has 200,000 entries, as a mixture of experts has. Its data is a hole in the file."""
    size = 64 * 64 * 2
    names = [
        f"model.layers.{layer}.mlp.experts.{expert}.{part}_proj.weight"
        for layer in range(LAYERS)
        for expert in range(EXPERTS)
        for part in ("gate", "up", "down")
    ]
    entries = {
        name: {"dtype": "BF16", "shape": [64, 64], "data_offsets": [index * size, (index + 1) * size]}
        for index, name in enumerate(names)
    }
    header = json.dumps(entries, separators=(",", ":")).encode()
    folder.mkdir()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.truncate(8 + len(header) + len(names) * size)


def measure(*words: object) -> Figures:
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    return run_process(CLI.with_name("window_bench"), *words)


def advice(bench: Bench) -> None:
    """how soon the advice on gpt-oss-120b's shape is whole, and how long the window stalls meanwhile"""
    config = json.loads((HERE.parent / "fixtures/models/gpt_oss/config.json").read_text())
    del config["layer_types"]
    config |= {"hidden_size": 2880, "intermediate_size": 2880, "num_hidden_layers": 36, "vocab_size": 201088}
    config |= {"num_local_experts": 128, "num_experts_per_tok": 4, "num_attention_heads": 64, "head_dim": 64}
    config |= {"num_key_value_heads": 8, "sliding_window": 128, "max_position_embeddings": 131072}
    config |= {"dtype": "bfloat16", "quantization_config": {"quant_method": "mxfp4"}}
    file = bench.folder / "gpt-oss-120b/config.json"
    file.parent.mkdir()
    file.write_text(json.dumps(config))
    runs = [measure("advice", file) for _ in range(bench.rounds)]
    print(f"\nAdvice on a 4090 with 64 GB, in {runs[0]['cells']} cells")
    show_target("seconds until the grid is full", statistics.median(run["seconds"] for run in runs), at_most=2)
    show_target("the longest stall", statistics.median(run["stalls"]["most"] for run in runs), at_most=0.1)


def window(bench: Bench) -> None:
    """how quickly the window answers; on the display if there is one, and else drawn off screen"""

    def seconds_to_show() -> float:
        start = time.monotonic()
        return float(measure("show")["painted_at"]) - start

    print("\nThe window, in seconds")
    show_target(
        "from starting the process to the first paint",
        statistics.median(seconds_to_show() for _ in range(5)),
        at_most=0.5,
    )

    write_mixture(bench.folder / "mixture")
    bench.cli("calibrate", bench.folder / "mixture")
    trees = [measure("tree", bench.folder / "mixture") for _ in range(bench.rounds)]
    show_target(
        f"opening a tree of {trees[0]['entries']:,} entries",
        statistics.median(tree["open"] for tree in trees),
        at_most=2,
    )
    for query in trees[0]["filter"]:
        show_target(
            f"filtering it by {query!r}", statistics.median(tree["filter"][query] for tree in trees), at_most=0.1
        )

    run = measure("run")
    for panel, stalls in run["stalls"].items():
        show_target(
            f"99th-percentile stall in a run, {panel} (longest {stalls['most']:.3f})", stalls["p99"], at_most=0.05
        )
    show_target("from Stop to its answer, with the engine held up", run["stop"], at_most=0.5)
    for process in ("window", "engine"):
        sizes = ", ".join(f"{size / MIB:.1f}" for size in run[process])
        print(f"  the {process}'s resident MiB after each 2,000 of 10,000 steps: {sizes}")
        show_target("  its growth from step 4,000 on, as a share", run[process][-1] / run[process][1] - 1, at_most=0.02)
