"""Time transformers and accelerate on a model with random weights, for `layerlane-cli check-gpu --full`.

The one argument is JSON with the config, the device, the modules to keep in RAM, and the numbers of tokens. It prints a
line of JSON after each token, so that it is seen to be alive, and at last the seconds per token of both placements.
"""

import json
import statistics
import sys
import time
from typing import Any

import torch
from accelerate import dispatch_model
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache


def seconds_per_token(model: Any, settings: dict[str, Any]) -> float:
    """The median over a greedy generation, without its prompt."""
    cache = DynamicCache()
    ids = torch.arange(3, 3 + settings["prompt_tokens"], device=settings["device"])[None]
    seconds = []
    for _ in range(settings["new_tokens"]):
        start = time.perf_counter()
        token = int(model(ids, past_key_values=cache, logits_to_keep=1).logits.argmax())
        ids = torch.tensor([[token]], device=settings["device"])
        seconds.append(time.perf_counter() - start)
        print("{}", flush=True)
    return statistics.median(seconds[1:])


def main(settings: dict[str, Any]) -> None:
    device = settings["device"]
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(
            AutoConfig.for_model(**settings["config"]), dtype=torch.bfloat16
        ).eval()
    with torch.no_grad():
        resident = seconds_per_token(model, settings)
        device_map = {path: "cpu" if is_in_ram else device for path, is_in_ram in settings["is_in_ram"].items()}
        for path, place in device_map.items():
            model.get_submodule(path).to(place)
        streamed = seconds_per_token(dispatch_model(model, device_map, main_device=device), settings)
    print(json.dumps({"resident": resident, "streamed": streamed}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
