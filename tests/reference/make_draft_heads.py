"""Write a draft head for some of the tiny models to tests/fixtures/draft_heads, with transformers' logits for it.

Each file has the head's tensors under the names that published checkpoints give them, and "logits": what the head
predicts after each of the first row of the model's "input_ids" but the first.
"""

import shutil
import tempfile
from pathlib import Path

import torch
from make_models import FIXTURES
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM
from transformers.modeling_layers import MtpModel

APART = {"block": "mtp.layers.0.", "enorm": "mtp.pre_fc_norm_embedding", "hnorm": "mtp.pre_fc_norm_hidden"}
APART |= {"eh_proj": "mtp.fc", "norm": "mtp.norm"}
MODELS = ("qwen3_next", "qwen3_5", "deepseek_v3", "glm4_moe")


def names_as_layer(layer: int) -> dict[str, str]:
    start = f"model.layers.{layer}."
    return {"block": start, "norm": start + "shared_head.norm"} | {
        part: start + part for part in ("enorm", "hnorm", "eh_proj")
    }


def write_head(name: str) -> None:
    torch.manual_seed(sum(name.encode()))
    source = FIXTURES / "models" / name
    config = AutoModelForCausalLM.from_pretrained(source).config
    layers, width = config.num_hidden_layers, config.hidden_size
    names = APART if name.startswith("qwen") else names_as_layer(layers)
    stored = load_file(source / "model.safetensors")
    head = {}
    for key, value in stored.items():
        # Its attention is shaped like that of the model's second layer, and its MLP like that of the last.
        like = f"model.layers.{layers - 1 if '.mlp.' in key else 1}."
        if key.startswith(like):
            head[names["block"] + key.removeprefix(like)] = value + 0.05 * torch.randn_like(value)
    head |= {names[part] + ".weight": 0.5 + torch.rand(width) for part in ("enorm", "hnorm", "norm")}
    head[names["eh_proj"] + ".weight"] = torch.randn(width, 2 * width) / width**0.5

    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(source / "config.json", folder)
        save_file(stored | head, Path(folder) / "model.safetensors", {"format": "pt"})
        model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
        ids = load_file(source / "expected.safetensors")["input_ids"][:1]
        hidden = model.model(ids).last_hidden_state
        # transformers takes the classes for a head from the last layer, which in published models has attention.
        model.model.layers[-1] = model.model.layers[1]
        model.config.num_mtp_layers = 1
        model.config.mlp_only_layers = []
        model.config.mtp_layer_types = ["full_attention"]
        model.config.mtp_mlp_layer_types = ["sparse"]
        # transformers finds a head by its layer's number in the published model.
        model._keys_to_ignore_on_load_unexpected = ["^mtp" if names is APART else names["block"]]
        draft = MtpModel.from_pretrained(model)
    positions = torch.arange(1, ids.shape[1]).unsqueeze(0)
    own = draft.forward_layer(0, hidden[:, :-1], positions, None, input_ids=ids[:, 1:])
    (FIXTURES / "draft_heads").mkdir(exist_ok=True)
    save_file(head | {"logits": model.lm_head(own)}, FIXTURES / "draft_heads" / f"{name}.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for model_name in MODELS:
        write_head(model_name)
