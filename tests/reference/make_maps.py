"""Write what accelerate's planner does with seeded random models and limits to tests/fixtures/accelerate_maps.json."""

import json
import logging
import random
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from accelerate import infer_auto_device_map, init_empty_weights
from accelerate.utils import get_balanced_memory
from transformers import AutoConfig, AutoModelForCausalLM

FIXTURE = Path(__file__).resolve().parent.parent / "fixtures" / "accelerate_maps.json"
CASES = 300


def random_config(draw: random.Random) -> dict[str, Any]:
    family = draw.choice(["gpt2", "llama", "mistral", "qwen2", "qwen3"])
    hidden = draw.choice([512, 1024, 2048, 4096])
    config = {
        "model_type": family,
        "vocab_size": draw.choice([1000, 32000, 50257, 151936]),
        "hidden_size": hidden,
        "num_hidden_layers": draw.randint(1, 24),
        "num_attention_heads": 8,
        "tie_word_embeddings": draw.random() < 0.5,
    }
    if family != "gpt2":
        config |= {"intermediate_size": hidden * draw.choice([2, 3, 4]), "num_key_value_heads": draw.choice([2, 8])}
    return config


def make_case(draw: random.Random, strategy: str) -> dict[str, Any]:
    config, dtype = random_config(draw), draw.choice(["float32", "bfloat16"])
    with init_empty_weights():
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**config), dtype=getattr(torch, dtype))
    model.tie_weights()
    size = sum(parameter.nbytes for parameter in model.parameters())
    gpus = draw.randint(0 if strategy == "sequential" else 1, 4)
    limits: dict[int | str, int] = {
        lane: int(size * draw.choice([0, 0.1, 0.3, 0.6, 1.5]) * draw.uniform(0.5, 1.5))
        for lane in [*range(gpus), "cpu"]
    }
    settings = {"max_memory": dict(limits), "no_split_module_classes": list(model._no_split_modules)}
    if strategy != "sequential":
        settings["max_memory"] = get_balanced_memory(model, low_zero=strategy == "balanced_low_0", **settings)
    device_map = infer_auto_device_map(model, **settings)

    def lane_of(path: str) -> str:
        while path not in device_map:
            path = path.rpartition(".")[0]
        return str(device_map[path])

    owners = [path for path, module in model.named_modules() if list(module.parameters(recurse=False))]
    # The lanes of the modules that own parameters, in order, as runs.
    lanes = " ".join(f"{len(list(run))}x{lane}" for lane, run in groupby(map(lane_of, owners)))
    return {"config": config, "dtype": dtype, "strategy": strategy, "max_memory": limits, "lanes": lanes}


def main() -> None:
    # It warns of each GPU that this machine lacks.
    logging.disable(logging.WARNING)
    draw = random.Random(1)
    strategies = ["sequential", "balanced", "balanced_low_0"]
    cases = [json.dumps(make_case(draw, strategies[index % 3]), separators=(",", ":")) for index in range(CASES)]
    FIXTURE.write_text("[\n" + ",\n".join(cases) + "\n]\n")


if __name__ == "__main__":
    main()
