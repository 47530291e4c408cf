"""Write tiny models of the large families, quantised as each is published, to tests/fixtures/quantised_families.

logits.safetensors has what transformers computes. It loads the MXFP4 and FP8 folders itself. For the others it gets
the weights that the format's own library decodes.
"""

import json
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from compressed_tensors.compressors.pack_quantized.helpers import pack_to_int32
from gguf_recipes import (
    DEEPSEEK4,
    DELTA_NET,
    EXPERTS,
    INDEXER,
    LATENT,
    ONE_LAYER,
    QWEN_TOWER,
    RECIPES,
    SHARED_EXPERT,
    Recipe,
)
from make_gguf_models import make_model
from make_models import FIXTURES
from modelopt.torch.quantization.qtensor import FP8QTensor, NVFP4QTensor
from safetensors.torch import load_file, save_file
from transformers.integrations.finegrained_fp8 import Fp8Quantize

ROOT = FIXTURES / "quantised_families"
INPUT_IDS = torch.arange(14).mul(5).remainder(47).view(1, -1)
# What transformers saves under other names than the published ones.
PUBLISHED_NAMES = {
    "deepseek_v4": {r"^model\.": "", "embed_tokens": "embed", r"hc_head\.hc_": "hc_head_"},
    "kimi_k25": {r"^language_model\.model\.blocks": "language_model.model.layers"},
}

Tensors = dict[str, torch.Tensor]
# From a matrix to its tensors, and the matrix that they stand for if transformers cannot load them.
Quantiser = Callable[[torch.Tensor], tuple[Tensors, torch.Tensor | None]]

logits: Tensors = {}


def write_folder(folder: Path, config: dict[str, Any], tensors: Tensors) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=1) + "\n")
    save_file({key: tensor.contiguous().clone() for key, tensor in tensors.items()}, folder / "model.safetensors")


def saved(recipe: Recipe) -> tuple[dict[str, Any], Tensors]:
    with tempfile.TemporaryDirectory() as folder:
        make_model(recipe).save_pretrained(folder)
        tensors = {name: tensor.clone() for name, tensor in load_file(f"{folder}/model.safetensors").items()}
        for own, published in PUBLISHED_NAMES.get(recipe.model_type, {}).items():
            tensors = {re.sub(own, published, name): tensor for name, tensor in tensors.items()}
        return json.loads(Path(folder, "config.json").read_text()), tensors


def record(name: str, folder: Path, **options: Any) -> None:
    kind = getattr(transformers, json.loads((folder / "config.json").read_text())["architectures"][0])
    model, report = kind.from_pretrained(
        folder, dtype=torch.float32, experts_implementation="eager", output_loading_info=True, **options
    )
    assert not report["missing_keys"], report
    logits[name] = model.float()(INPUT_IDS).logits


def quantised(tensors: Tensors, rules: dict[str, Quantiser]) -> tuple[Tensors, Tensors]:
    """The tensors with each matrix quantised by the first rule that finds it, and the same with it decoded."""
    stored, decoded = dict(tensors), dict(tensors)
    for key, matrix in tensors.items():
        rule = next((rule for pattern, rule in rules.items() if re.search(rf"({pattern})\.weight$", key)), None)
        if rule is not None and matrix.dim() == 2:
            planes, decoded[key] = rule(stored.pop(key))
            stored |= {key.removesuffix("weight") + plane: tensor for plane, tensor in planes.items()}
    return stored, decoded


def write_gpt_oss() -> None:
    config, tensors = saved(Recipe("gpt_oss", ONE_LAYER | EXPERTS | {"hidden_size": 64, "head_dim": 8}))
    for key in [key for key in tensors if key.endswith("_proj")]:
        experts, inputs, outputs = tensors.pop(key).shape
        tensors[f"{key}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        tensors[f"{key}_scales"] = torch.randint(121, 124, (experts, outputs, inputs // 32), dtype=torch.uint8)
    skipped = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]
    config["quantization_config"] = {"quant_method": "mxfp4", "modules_to_not_convert": skipped}
    write_folder(ROOT / "gpt_oss_mxfp4", config, tensors)
    record("gpt_oss_mxfp4", ROOT / "gpt_oss_mxfp4", quantization_config=transformers.Mxfp4Config(dequantize=True))


def block_float8(settings: dict[str, Any], scales: str = "weight_scale_inv") -> Quantiser:
    quantiser = SimpleNamespace(quantization_config=transformers.FineGrainedFP8Config(**settings))

    def quantise(matrix: torch.Tensor) -> tuple[Tensors, None]:
        planes = Fp8Quantize(quantiser).convert({"x.weight": matrix})
        return {"weight": planes["x.weight"], scales: planes["x.weight_scale_inv"]}, None

    return quantise


def random_float4(matrix: torch.Tensor) -> tuple[Tensors, None]:
    outputs, inputs = matrix.shape
    scales = torch.randint(122, 125, (outputs, inputs // 32), dtype=torch.uint8).view(torch.float8_e8m0fnu)
    return {"weight": torch.randint(-128, 128, (outputs, inputs // 2), dtype=torch.int8), "scale": scales}, None


def write_float8(name: str, recipe: Recipe, rules: dict[str, Quantiser], settings: dict[str, Any]) -> None:
    config, tensors = saved(recipe)
    config |= recipe.old_settings | {"quantization_config": {"quant_method": "fp8"} | settings}
    write_folder(ROOT / name, config, quantised(tensors, rules)[0])
    record(name, ROOT / name, quantization_config=transformers.FineGrainedFP8Config(dequantize=True, **settings))


def write_block_float8() -> None:
    blocks: dict[str, Any] = {"weight_block_size": [8, 16]}
    exponents = blocks | {"scale_fmt": "ue8m0"}
    write_float8("deepseek_v3_fp8", Recipe("deepseek_v3", LATENT), {"_proj|_mqa": block_float8(blocks)}, blocks)
    rules = {"(?<!weights)_proj|_mqa|wq_b|wk": block_float8(exponents)}
    write_float8("deepseek_v32_ue8m0", Recipe("deepseek_v32", LATENT | INDEXER), rules, exponents)
    settings = blocks | {"modules_to_not_convert": ["gate", "e_score_correction_bias", "lm_head"]}
    write_float8("minimax_fp8", RECIPES["minimax"], {r"_proj|w\d": block_float8(blocks)}, settings)
    rules = {r"experts\.\d+\.w\d": random_float4, r"w\d|w[qo]_[ab]|attn\.wkv": block_float8(exponents, "scale")}
    recipe = Recipe("deepseek_v4", DEEPSEEK4, old_settings={"expert_dtype": "fp4"})
    write_float8("deepseek_v4_fp4", recipe, rules, exponents)


def write_decoded(name: str, recipe: Recipe, rules: dict[str, Quantiser]) -> dict[str, Any]:
    """Writes the folder without a word on its quantisation, and gives its config."""
    config, tensors = saved(recipe)
    stored, decoded = quantised(tensors, rules)
    write_folder(ROOT / name, config, stored)
    with tempfile.TemporaryDirectory() as folder:
        write_folder(Path(folder), config, decoded)
        record(name, Path(folder))
    return config


def write_kimi() -> None:
    def int4(matrix: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        scales = matrix.abs().amax(1, keepdim=True) / 7
        codes = (matrix / scales).round()
        packed = pack_to_int32(codes.to(torch.int8), 4)
        planes = {"weight_packed": packed, "weight_scale": scales, "weight_shape": torch.tensor(matrix.shape)}
        return planes, codes * scales

    tower = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    tower |= {"patch_size": 2, "pos_emb_height": 2, "pos_emb_width": 2}
    settings = {"text_config": LATENT, "vision_config": tower, "projection_hidden_size": 8}
    recipe = Recipe("kimi_k25", settings | {"tie_word_embeddings": False})
    config = write_decoded("kimi_int4", recipe, {r"experts\.\d+\.\w+": int4})
    weights = {"num_bits": 4, "type": "int", "group_size": 32, "strategy": "group", "symmetric": True}
    config["text_config"]["dtype"] = "float32"
    config["text_config"]["quantization_config"] = {
        "quant_method": "compressed-tensors",
        "format": "pack-quantized",
        "config_groups": {"group_0": {"targets": ["Linear"], "weights": weights}},
        "ignore": ["lm_head", "re:.*self_attn.*", "re:.*shared_experts.*", r"re:.*mlp\.(gate|up|down)_proj.*"],
    }
    (ROOT / "kimi_int4/config.json").write_text(json.dumps(config, indent=1) + "\n")


def write_model_opt() -> None:
    def float8(matrix: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        packed, scale = FP8QTensor.quantize(matrix)
        return {"weight": packed._quantized_data, "weight_scale": scale}, packed.dequantize(scale=scale)

    def float4(matrix: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        packed, scales, overall = NVFP4QTensor.quantize(matrix, 16)
        planes = {"weight": packed._quantized_data, "weight_scale": scales, "weight_scale_2": overall}
        return planes, packed.dequantize(scale=scales, double_scale=overall, block_sizes={-1: 16})

    def write_notes(name: str, **notes: Any) -> None:
        (ROOT / name / "hf_quant_config.json").write_text(json.dumps({"quantization": notes}, indent=1) + "\n")

    recipe = Recipe("qwen3_5_moe", {"text_config": DELTA_NET | SHARED_EXPERT, "vision_config": QWEN_TOWER})
    in_float8 = [f"model.language_model.layers.0.linear_attn.{part}" for part in ("in_proj_qkv", "out_proj")]
    in_float4 = ["model.language_model.layers.1.mlp.experts", "lm_head"]
    rules = {"|".join(in_float8): float8, f"({'|'.join(in_float4)}).*": float4}
    write_decoded("qwen3_5_mixed", recipe, rules)
    layers = {path: {"quant_algo": "FP8"} for path in in_float8}
    layers |= {path: {"quant_algo": "W4A16_NVFP4"} for path in in_float4}
    write_notes("qwen3_5_mixed", quant_algo="MIXED_PRECISION", quantized_layers=layers, exclude_modules=["mtp*"])

    write_decoded("nemotron_nvfp4", RECIPES["nemotron_h_moe"], {r"layers\.[01]\..*_proj": float4})
    write_notes("nemotron_nvfp4", quant_algo="NVFP4", exclude_modules=["lm_head", "backbone.layers.2*"])


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    transformers.logging.disable_progress_bar()
    shutil.rmtree(ROOT, ignore_errors=True)
    write_gpt_oss()
    write_block_float8()
    write_kimi()
    write_model_opt()
    save_file(logits | {"input_ids": INPUT_IDS}, ROOT / "logits.safetensors")
