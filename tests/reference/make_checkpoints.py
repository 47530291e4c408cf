"""Write a tiny checkpoint of each form to tests/fixtures/checkpoints, by the library that owns the form.

FSDP, DeepSpeed and Lightning need a GPU or a trainer, so theirs follow their documented layouts.
"""

import argparse
import json
import os
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import bitsandbytes
import diffusers
import gguf
import numpy as np
import torch
import transformers
from accelerate.utils import offload_state_dict
from huggingface_hub import save_torch_state_dict
from make_models import FIXTURES, load, random_model
from safetensors.torch import load_file, save_file
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import CheckpointWrapper
from transformers.integrations.finegrained_fp8 import Fp8Quantize

ROOT = FIXTURES / "checkpoints"
SIZES: dict[str, Any] = {
    "vocab_size": 16,
    "hidden_size": 8,
    "intermediate_size": 12,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 64,
}
# Enough tokens for the kernels' tiled path.
INPUT_IDS = torch.arange(14).mul(5).remainder(16).view(1, -1)

Tensors = dict[str, torch.Tensor]


def folder(name: str, config: Any = None) -> Path:
    path = ROOT / name
    path.mkdir(parents=True, exist_ok=True)
    if config is not None:
        config.save_pretrained(path)
    return path


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def save_plain(model: Any, name: str) -> None:
    """Save it as unquantised safetensors, with transformers' logits."""
    model.save_pretrained(ROOT / name)
    logits = load(ROOT / name)(INPUT_IDS).logits
    save_file({"input_ids": INPUT_IDS, "logits": logits}, ROOT / name / "expected.safetensors")


def deflate(source: Path, target: Path) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), zipfile.ZIP_DEFLATED)


def as_views(tensors: Tensors) -> Tensors:
    """Put all in one storage, column by column, with a gap after each element."""
    storage = torch.zeros(2 * sum(tensor.numel() for tensor in tensors.values()) + 1)
    views, start = {}, 1
    for name, tensor in tensors.items():
        views[name] = storage[start : start + 2 * tensor.numel() : 2].view(tensor.shape[::-1]).t().copy_(tensor)
        start += 2 * tensor.numel()
    return views


def misalign(source: Path, target: Path) -> None:
    """The library always pads its header, but reads one that is not."""
    data = source.read_bytes()
    length = int.from_bytes(data[:8], "little")
    target.write_bytes((length + 1).to_bytes(8, "little") + data[8 : 8 + length] + b" " + data[8 + length :])
    load_file(target)


def write_runnable_forms() -> None:
    model = random_model("llama", SIZES | {"tie_word_embeddings": True}).half().float()
    save_plain(model, "plain")
    state = model.state_dict()
    files = folder("files", model.config)
    torch.save(state, files / "zip.bin")
    torch.save(state, files / "legacy.bin", _use_new_zipfile_serialization=False)
    torch.save(as_views(state), files / "views.pt")
    torch.save(as_views(state), files / "views_legacy.pt", _use_new_zipfile_serialization=False)
    deflate(files / "zip.bin", files / "deflated.bin")
    misalign(ROOT / "plain/model.safetensors", files / "misaligned.safetensors")
    save_file({name: tensor.double() for name, tensor in state.items()}, files / "float64.safetensors")
    torch.save(model, files / "whole_module.pt")
    torch.save({"weight": torch.ones(2, 2), "mask": torch.eye(2).to_sparse()}, files / "sparse.pt")

    optimiser = {"state": {0: {"exp_avg": torch.ones(3)}}, "param_groups": [{"lr": 0.1}]}
    lightning = {f"model.{name}": tensor for name, tensor in state.items()}
    settings = argparse.Namespace(rate=np.float64(0.1))
    torch.save(
        {"state_dict": lightning, "optimizer_states": [optimiser], "hparams": settings}, files / "lightning.ckpt"
    )
    torch.save({"module": state, "optimizer": optimiser, "rng": torch.ones(2)}, files / "deepspeed.pt")
    wrapped = torch.nn.DataParallel(torch.compile(torch.nn.DataParallel(model)))
    torch.save({"model": wrapped.state_dict(), "epoch": 3}, files / "parallel_compiled.pth")
    sharded = load(ROOT / "plain")
    sharded.model.layers[1] = CheckpointWrapper(sharded.model.layers[1])
    fsdp = {
        "_fsdp_wrapped_module." + name.replace("layers.0.", "layers.0._fsdp_wrapped_module."): parameter
        for name, parameter in sharded.named_parameters()
    }
    torch.save(fsdp, files / "fsdp.pt")

    save_torch_state_dict(state, folder("sharded_bin", model.config), max_shard_size=2500, safe_serialization=False)
    offload_state_dict(folder("offload", model.config), dict(model.named_parameters()))
    model.half().save_pretrained(ROOT / "variant", variant="fp16", max_shard_size=1500)


def write_bitsandbytes(name: str, model: Any) -> None:
    save_plain(model, f"{name}/plain")
    settings = transformers.BitsAndBytesConfig(load_in_8bit=True)
    quantised = transformers.AutoModelForCausalLM.from_pretrained(
        ROOT / name / "plain", quantization_config=settings, device_map="cpu", dtype=torch.float32
    )
    quantised.save_pretrained(ROOT / name)
    stored = load_file(ROOT / name / "model.safetensors")
    for path, module in model.named_modules():
        if f"{path}.SCB" in stored:
            weight = bitsandbytes.functional.int8_vectorwise_dequant(stored[f"{path}.weight"], stored[f"{path}.SCB"])
            module.weight.copy_(weight if isinstance(module, torch.nn.Linear) else weight.t())
    save_plain(model, f"{name}/plain")


def write_fp8() -> None:
    """Quantised by transformers' own operation, and its plain twin as transformers dequantises it."""
    model = random_model("qwen3", SIZES | {"head_dim": 4})
    settings = transformers.FineGrainedFP8Config(weight_block_size=(2, 4))
    quantise = Fp8Quantize(SimpleNamespace(quantization_config=settings))
    stored = model.state_dict()
    stored |= quantise.convert({name: tensor for name, tensor in stored.items() if name.endswith("_proj.weight")})
    model.config.quantization_config = settings
    model.config.dtype = torch.float32
    save_file(dict(stored), folder("fp8", model.config) / "model.safetensors", {"format": "pt"})
    del model.config.quantization_config
    model.load_state_dict(load(ROOT / "fp8").state_dict())
    save_plain(model, "fp8/plain")


def write_ragged_fp8() -> None:
    """Blocks that do not divide the matrices, and scales that are exponents, as DeepSeek lays them out."""
    model = random_model("llama", SIZES | {"attention_bias": True})
    stored = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    for path, module in model.named_modules():
        if not path.endswith("_proj") or path.endswith("1.mlp.up_proj"):
            continue
        rows, columns = module.weight.shape
        exponents = torch.randint(120, 125, (-(-rows // 3), -(-columns // 5)), dtype=torch.uint8)
        scales = (2.0 ** (exponents.float() - 127)).repeat_interleave(3, 0).repeat_interleave(5, 1)[:rows, :columns]
        stored[f"{path}.weight"] = (module.weight / scales).to(torch.float8_e4m3fn)
        stored[f"{path}.weight_scale_inv"] = exponents
        module.weight.copy_(stored[f"{path}.weight"].float() * scales)
    save_plain(model, "fp8_ragged/plain")
    model.config.quantization_config = {"quant_method": "fp8", "weight_block_size": [3, 5], "scale_fmt": "ue8m0"}
    save_file(stored, folder("fp8_ragged", model.config) / "model.safetensors")


def write_facts(path: Path, tensors: Mapping[str, torch.Tensor], **facts: Any) -> None:
    sizes = {"parameters": sum(t.numel() for t in tensors.values()), "bytes": sum(t.nbytes for t in tensors.values())}
    write_json(path / "facts.json", sizes | facts)


def write_other_architectures() -> None:
    gemma = random_model("gemma", SIZES | {"head_dim": 4})
    gemma.save_pretrained(ROOT / "gemma")
    cache = gemma(INPUT_IDS).past_key_values
    write_facts(
        ROOT / "gemma",
        dict(gemma.named_parameters()),
        cache_bytes_per_token=sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers)
        // INPUT_IDS.numel(),
        weighted_modules=[path for path, module in gemma.named_modules() if list(module.parameters(recurse=False))],
    )

    blocks = {"block_out_channels": (2,), "norm_num_groups": 1, "layers_per_block": 1}
    unet = diffusers.UNet2DModel(
        down_block_types=("DownBlock2D",), up_block_types=("UpBlock2D",), mid_block_type=None, **blocks
    )
    vqvae = diffusers.VQModel(num_vq_embeddings=2, mid_block_add_attention=False, **blocks)
    diffusers.LDMPipeline(vqvae.half(), unet.half(), diffusers.DDIMScheduler()).save_pretrained(
        ROOT / "diffusers", variant="fp16"
    )
    write_facts(ROOT / "diffusers", torch.nn.ModuleDict({"unet": unet, "vqvae": vqvae}).state_dict())


def finish_gguf(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf_llama(path: Path, blocks: int, tensors_per_file: int = 0) -> None:
    """One that llama.cpp loads, with a tied head."""
    writer = gguf.GGUFWriter(path, "llama", split_max_tensors=tensors_per_file)
    writer.add_block_count(blocks)
    writer.add_context_length(1024)
    writer.add_embedding_length(32)
    writer.add_feed_forward_length(32)
    writer.add_head_count(4)
    writer.add_head_count_kv([1] * blocks)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(8)
    writer.add_tokenizer_model("no_vocab")
    writer.add_array("general.tags", ["tiny", "random"])
    kinds = gguf.GGMLQuantizationType
    tensors = {"token_embd": (kinds.Q8_0, (8, 32)), "output_norm": (kinds.F32, (32,))}
    for block in range(blocks):
        tensors |= {f"blk.{block}.{name}": (kinds.F32, (32,)) for name in ("attn_norm", "ffn_norm")}
        tensors |= {f"blk.{block}.{name}": (kinds.Q5_1, (8, 32)) for name in ("attn_k", "attn_v")}
        for name in ("attn_q", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
            tensors[f"blk.{block}.{name}"] = (kinds.Q4_0, (32, 32))
    for name, (kind, shape) in tensors.items():
        writer.add_tensor(f"{name}.weight", gguf.quants.quantize(torch.randn(shape).numpy(), kind), raw_dtype=kind)
    finish_gguf(writer)


def write_gguf() -> None:
    path = folder("gguf")
    write_gguf_llama(path / "llama.gguf", 3)
    write_gguf_llama(path / "split.gguf", 3, 12)
    writer = gguf.GGUFWriter(path / "types.gguf", "none")
    for kind, (_, block_bytes) in gguf.GGML_QUANT_SIZES.items():
        # Q8_1 is never stored, and this library's size for it is not ggml's.
        if kind.name != "Q8_1":
            writer.add_tensor(kind.name, np.zeros((1, 2 * block_bytes), np.uint8), raw_dtype=kind)
    finish_gguf(writer)
    facts = {
        name: {t.name: [int(t.n_bytes), *map(int, t.shape[::-1])] for t in gguf.GGUFReader(path / name).tensors}
        for name in ("llama.gguf", "types.gguf")
    }
    (path / "facts.json").write_text(json.dumps(facts) + "\n")


class MakesFolder:
    def __reduce__(self) -> tuple[Any, ...]:
        return os.mkdir, ("made-by-a-pickle",)


def write_small_files() -> None:
    """Samples for the parsers' own tests, and seeds for their fuzzers."""
    small = folder("small")
    names = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64 complex64"
    names += " float8_e4m3fn float8_e5m2 float8_e8m0fnu float8_e4m3fnuz float8_e5m2fnuz"
    typed = {name: torch.tensor([[1, 2, 4]]).to(getattr(torch, name)) for name in names.split()}
    save_file(typed, small / "dtypes.safetensors")
    torch.save(typed, small / "dtypes.pt")

    base = torch.arange(120, dtype=torch.int16).view(2, 3, 4, 5)
    views = {
        "whole": base,
        "tied": base,
        "row": base[1, 2],
        "permuted": base.permute(3, 1, 0, 2),
        "stepped": base[:, ::2, 1:, ::3],
        "expanded": base[0, 0, :, :1].expand(3, 4, 2),
        "scalar": base[1, 1, 1, 1],
        "empty": base[:, :0],
        "parameter": torch.nn.Parameter(torch.ones(2, 3).t()),
    }
    save_file({name: view.clone().contiguous() for name, view in views.items()}, small / "views.safetensors")
    torch.save(views, small / "views.pt")
    torch.save(views, small / "views_legacy.pt", _use_new_zipfile_serialization=False)
    deflate(small / "views.pt", small / "deflated.pt")
    training = {"state_dict": views, "hook": MakesFolder(), "seen": {1, 2}, "raw": b"ab", "big": 2**70, "rate": 0.5}
    torch.save(training, small / "protocol5.ckpt", pickle_protocol=5)
    torch.save(training, small / "protocol4_legacy.ckpt", pickle_protocol=4, _use_new_zipfile_serialization=False)
    module = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.BatchNorm1d(1))
    # That format would embed each class's source code and its path.
    with mock.patch("torch.serialization.get_source_lines_and_file", return_value=(["source"], 0, "file.py")):
        torch.save(module, small / "module_legacy.pth", _use_new_zipfile_serialization=False)

    paths = ("model.embed_tokens", "model.layers.0.self_attn.q_proj", "model.layers.1.mlp", "model.norm")
    tensors = {f"module.{path}.weight": torch.ones(2, 2) for path in paths}
    config = {"architectures": ["ToyForCausalLM"], "vocab_size": 2, "n_embd": 2, "n_layer": 2, "n_head": 1}
    save_torch_state_dict(tensors, folder("small/sharded"), max_shard_size=32)
    write_json(small / "sharded/config.json", config)
    shutil.copytree(small / "sharded", small / "numbered", ignore=shutil.ignore_patterns("*.index.json"))
    offload_state_dict(folder("small/offloaded"), {"a.weight": torch.ones(2).bfloat16(), "b": torch.tensor(1)})
    save_file({"conv.weight": torch.ones(1)}, folder("small/pipeline/unet") / "diffusion_pytorch_model.safetensors")
    write_json(small / "pipeline/model_index.json", {"_class_name": "Toy", "unet": ["diffusers", "UNet2DModel"]})
    write_gguf_llama(small / "tiny.gguf", 1)
    write_gguf_llama(folder("small/split") / "tiny.gguf", 1, 6)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    transformers.logging.disable_progress_bar()
    shutil.rmtree(ROOT, ignore_errors=True)
    write_small_files()
    write_runnable_forms()
    write_gguf()
    write_other_architectures()
    write_ragged_fp8()
    write_fp8()
    write_bitsandbytes("bitsandbytes", random_model("llama", SIZES | {"attention_bias": True}))
    gpt2_sizes = {"vocab_size": 16, "n_embd": 8, "n_head": 2, "n_layer": 1, "n_positions": 32}
    write_bitsandbytes("bitsandbytes_gpt2", random_model("gpt2", gpt2_sizes))
    for unused in list(ROOT.rglob("generation_config.json")):
        unused.unlink()
