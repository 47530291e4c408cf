"""The cases for experts and for fusing."""

import json
import shutil

from harness import Bench, in_turn, show_target, show_times
from speed import ON_THE_CPU, speed_up

LAYERS, CHOSEN, HIDDEN, INNER = 8, 2, 1024, 3584
MIXTURE = {
    "model_type": "mixtral",
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "num_local_experts": 16,
    "num_experts_per_tok": CHOSEN,
    "eos_token_id": None,
}


def experts(bench: Bench) -> None:
    """a mixture with its experts on disk, against accelerate"""
    model, tokens = bench.folder / "experts", 24
    bench.peer("write", folder=str(model), kind="AutoModelForCausalLM", config=MIXTURE, dtype="bfloat16")
    device_map = bench.folder / "experts.json"
    device_map.write_text(json.dumps({"": "cpu"} | {f"model.layers.{n}.mlp.experts": "disk" for n in range(LAYERS)}))
    # There is room to cache them all, and then nothing would be read.
    placed = ("--device-map", device_map, "--no-expert-cache")
    exported = bench.cli("export", model, "--to", "accelerate", *placed)
    theirs = {"device_map": {path: lane for path, lane in exported.items() if isinstance(lane, str)}}
    results = in_turn(
        bench.rounds,
        {
            "Layerlane": lambda: bench.layerlane(model, 16, tokens, *placed),
            "Layerlane, from the page cache": lambda: bench.layerlane(
                model, 16, tokens, *placed, "--disk-reads", "buffered"
            ),
            "accelerate, from the page cache": lambda: bench.run_peer(
                "accelerate", model, 16, tokens, placement=theirs
            ),
        },
    )
    routed = LAYERS * CHOSEN * 3 * HIDDEN * INNER * 2
    show_times(f"16 experts a layer on disk, bf16: {routed / 1e9:.2f} GB are chosen for a token", results)
    # The kernel counts the whole process, so a shorter run takes loading and the prompt out of it.
    read = (results["Layerlane"]["read_bytes"] - bench.layerlane(model, 16, 4, *placed)["read_bytes"]) / (tokens - 4)
    show_target("bytes from the drive per token, against those chosen", read / routed, at_most=1.1)
    shutil.rmtree(model)


def fuse(bench: Bench) -> None:
    """BERT on a batch that is half padding, fused and not"""
    print("\nBERT-base's shape, fp32, 16 sequences of 16 to 112 tokens padded to 128")
    inputs = bench.folder / "padded.safetensors"
    bench.peer("padded", file=str(inputs), lengths=[16, 48, 80, 112] * 4, width=128)
    for kind in ("AutoModelForSequenceClassification", "AutoModelForMaskedLM"):
        model = bench.folder / kind
        bench.peer("write", folder=str(model), kind=kind, config={"model_type": "bert"}, dtype="float32")
        run = ("run", model, "--inputs", inputs, "--warm-ups", 1, "--repeats", 3, *ON_THE_CPU)
        results = in_turn(
            bench.rounds, {"plain": lambda run=run: bench.cli(*run), "fused": lambda run=run: bench.cli(*run, "--fuse")}
        )
        seconds = " against ".join(f"{figures['prefill_seconds']:.2f} s" for figures in results.values())
        show_target(
            f"{kind.removeprefix('AutoModelFor')}, {seconds}",
            speed_up(results, "fused", "plain", "prefill_seconds"),
            at_least=1.6,
        )
        shutil.rmtree(model)
