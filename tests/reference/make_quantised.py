"""Write a tiny model in each quantised format to tests/fixtures/quantised, by the library that owns the format.

Each library also decodes its matrices, in float32. digests.json has a SHA-256 of those for each model, and
logits.safetensors has what transformers computes with them.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bitsandbytes.functional as bnb
import compressed_tensors.quantization as ct
import torch
import transformers
from auto_round.export.export_to_awq.utils import WQLinear_GEMM, dequantize_gemm
from auto_round_extension.torch import qlinear_torch, qlinear_torch_zp
from compressed_tensors.compressors import BaseCompressor, ModelCompressor
from compressed_tensors.compressors.mx_utils import decompress_mx_scale
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.compressors.pack_quantized.helpers import pack_to_int32, unpack_from_int32
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from make_models import FIXTURES, random_model
from modelopt.torch.quantization.qtensor import FP8QTensor, NVFP4QTensor
from safetensors.torch import load_file, save_file

ROOT = FIXTURES / "quantised"
SIZES: dict[str, Any] = {
    "vocab_size": 32,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
}
INPUT_IDS = torch.arange(14).mul(5).remainder(16).view(1, -1)

Tensors = dict[str, torch.Tensor]
# From a layer's path and weight to its tensors and the weight that they stand for, or None to leave it alone.
Quantiser = Callable[[str, torch.Tensor], tuple[Tensors, torch.Tensor] | None]

digests: dict[str, str] = {}
logits: Tensors = {}


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n")


def saved(model: Any) -> tuple[dict[str, Any], Tensors]:
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tensors = {name: tensor.clone() for name, tensor in load_file(f"{folder}/model.safetensors").items()}
        return json.loads(Path(folder, "config.json").read_text()), tensors


def write_model(name: str, config: dict[str, Any], stored: Tensors, decoded: Tensors) -> None:
    """`decoded` has the weight of each quantised layer, by the layer's path."""
    (ROOT / name).mkdir(parents=True)
    write_json(ROOT / name / "config.json", config)
    save_file({key: tensor.contiguous() for key, tensor in stored.items()}, ROOT / name / "model.safetensors")
    # Adding zero makes both zeros the same bytes.
    matrices = [(decoded[path] + 0.0).contiguous().numpy().tobytes() for path in sorted(decoded)]
    digests[name] = hashlib.sha256(b"".join(matrices)).hexdigest()

    plain = {key: tensor for key, tensor in stored.items() if key.endswith((".weight", ".bias"))}
    plain |= {f"{path}.weight": weight for path, weight in decoded.items()}
    with tempfile.TemporaryDirectory() as folder:
        write_json(Path(folder, "config.json"), {k: v for k, v in config.items() if k != "quantization_config"})
        save_file({key: tensor.float().contiguous() for key, tensor in plain.items()}, f"{folder}/model.safetensors")
        model = getattr(transformers, config["architectures"][0]).from_pretrained(folder, dtype=torch.float32)
    logits[name] = model(INPUT_IDS).logits


def write_by_layer(name: str, model: Any, settings: dict[str, Any] | None, quantise: Quantiser) -> None:
    config, stored = saved(model)
    decoded = {}
    for key in [key for key, tensor in stored.items() if tensor.dim() == 2 and "embed" not in key]:
        path = key.removesuffix(".weight")
        if result := quantise(path, stored[key].float()):
            del stored[key]
            stored |= {f"{path}.{plane}": tensor for plane, tensor in result[0].items()}
            decoded[path] = result[1]
    write_model(name, config | ({"quantization_config": settings} if settings else {}), stored, decoded)


def llama(dtype: torch.dtype, **changes: Any) -> Any:
    return random_model("llama", SIZES | changes).to(dtype)


def as_linear(weight: torch.Tensor) -> torch.nn.Linear:
    linear = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False)
    linear.weight.copy_(weight)
    return linear


def scales_and_zeros(weight: torch.Tensor, bits: int, group: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each group's range in steps, as [outputs, groups]."""
    groups = weight.view(len(weight), -1, group if group > 0 else weight.shape[1])
    scales = ((groups.amax(-1) - groups.amin(-1)) / (2**bits - 1)).half().float()
    return scales, (-groups.amin(-1) / scales).round().clamp(0, 2**bits - 1)


def gptq(
    weight: torch.Tensor, bits: int, group: int, *, version: int = 1, shuffled: bool = False, indexed: bool = True
) -> tuple[Tensors, torch.Tensor]:
    outputs, inputs = weight.shape
    library = qlinear_torch_zp if version == 1 else qlinear_torch
    layer = library.QuantLinear(bits, group, inputs, outputs, False, g_idx=indexed)
    layer.device = "cpu"
    order = torch.randperm(inputs) if shuffled else torch.arange(inputs)
    scales, zeros = scales_and_zeros(weight[:, order], bits, group)
    if shuffled:
        # The packer takes groups as runs, so it gets the values that round as the shuffled groups would.
        runs = layer.g_idx.long()
        index = runs[order.argsort()]
        weight = (weight / scales[:, index] + zeros[:, index] - zeros[:, runs]) * scales[:, runs]
        layer.g_idx = index.int()
    layer.pack(as_linear(weight), scales, zeros, device="cpu")
    planes = {name: tensor.clone() for name, tensor in layer.state_dict().items()}
    # With a group index, its product fails for more outputs than inputs, so it gets 32 at a time.
    layer.outfeatures = 32
    parts = []
    for first in range(0, outputs, 32):
        layer.qweight = planes["qweight"][:, first : first + 32]
        layer.scales = planes["scales"][:, first : first + 32].float()
        layer.qzeros = planes["qzeros"][:, first * bits // 32 :][:, :bits]
        parts.append(layer(torch.eye(inputs)).t())
    return planes, torch.cat(parts)


def awq(weight: torch.Tensor, group: int) -> tuple[Tensors, torch.Tensor]:
    scales, zeros = (part.t().contiguous() for part in scales_and_zeros(weight, 4, group))
    layer = WQLinear_GEMM.from_linear(as_linear(weight), 4, group, scales=scales, zeros=zeros, device="cpu")
    return dict(layer.state_dict()), dequantize_gemm(layer.qweight, layer.qzeros, layer.scales.float(), 4, group).t()


def in_blocks(pack: Callable[[torch.Tensor], tuple[Tensors, torch.Tensor]]) -> Quantiser:
    return lambda path, weight: None if path == "lm_head" or path.endswith(".gate") else pack(weight)


def gptq_settings(bits: int, group: int, **others: Any) -> dict[str, Any]:
    return {"quant_method": "gptq", "bits": bits, "group_size": group, "sym": False} | others


def write_gptq_and_awq() -> None:
    model = llama(torch.half, attention_bias=True)
    settings = gptq_settings(4, 16, desc_act=True, checkpoint_format="gptq")
    write_by_layer("gptq_act_order", model, settings, in_blocks(lambda w: gptq(w, 4, 16, shuffled=True)))
    write_by_layer("gptq_3_bits", model, gptq_settings(3, 32), in_blocks(lambda w: gptq(w, 3, 32)))

    # The first AutoGPTQ said nothing in config.json.
    write_by_layer("gptq_8_bits", model, None, in_blocks(lambda w: gptq(w, 8, -1)))
    write_json(ROOT / "gptq_8_bits/quantize_config.json", {"bits": 8, "group_size": -1, "desc_act": False})

    def by_rules(path: str, weight: torch.Tensor) -> tuple[Tensors, torch.Tensor] | None:
        bits, group = (8, 32) if "down" in path else (2, 16) if "o_proj" in path else (4, 16)
        return None if "k_proj" in path else gptq(weight, bits, group, version=2)

    rules = {r"-:.*\.k_proj": {}, r"+:.*\.0\..*down.*": {"bits": 8, "group_size": 32}, ".*o_proj": {"bits": 2}}
    settings = gptq_settings(4, 16, checkpoint_format="gptq_v2", lm_head=True, dynamic=rules)
    write_by_layer("gptq_v2_dynamic", model, settings, by_rules)

    settings = gptq_settings(4, 16) | {"quant_method": "auto-round", "packing_format": "auto_round:auto_gptq"}
    settings["extra_config"] = {"model.layers.0.mlp.up_proj": {"bits": 8}}
    write_by_layer(
        "auto_round",
        model,
        settings,
        lambda path, w: None if path == "lm_head" else gptq(w, 8 if "up_" in path else 4, 16, indexed=False),
    )

    settings = {"quant_method": "awq", "bits": 4, "group_size": 16, "version": "gemm", "zero_point": True}
    write_by_layer("awq", model, settings, in_blocks(lambda w: awq(w, 16)))
    experts = {"intermediate_size": 32, "num_local_experts": 3, "num_experts_per_tok": 2}
    write_by_layer(
        "awq_mixtral",
        random_model("mixtral", SIZES | experts).half(),
        settings | {"modules_to_not_convert": ["gate", "experts.1.w2"]},
        lambda path, w: None if path.endswith(("lm_head", "gate", "experts.1.w2")) else awq(w, 16),
    )


def calibrate(module: Any) -> None:
    """Set a module's scales from its extremes, as llm-compressor's plainest observer does."""
    weight, args = module.weight.data, module.quantization_scheme.weights
    rows, columns = module.weight_scale.shape if module.weight_scale.dim() == 2 else (1, 1)
    blocks = weight.view(rows, len(weight) // rows, columns, -1)
    overall = generate_gparam(weight.min(), weight.max()) if hasattr(module, "weight_global_scale") else None
    scales, zeros = calculate_qparams(blocks.amin((1, 3)), blocks.amax((1, 3)), args, overall)
    for name, value in (("weight_scale", scales), ("weight_zero_point", zeros), ("weight_global_scale", overall)):
        if hasattr(module, name):
            getattr(module, name).data.copy_(value.view(getattr(module, name).shape))
    for name in ("input_scale", "input_global_scale"):
        if hasattr(module, name):
            getattr(module, name).data.fill_(0.5)


def decompress(planes: Tensors, scheme: Any) -> torch.Tensor:
    scales = planes["weight_scale"]
    scales = (decompress_mx_scale(scales) if scales.dtype == torch.uint8 else scales).float()
    if scheme.weights.type == "int":
        compressor = BaseCompressor.get_value_from_registry(scheme.format)
        return compressor.decompress(planes | {"weight_scale": scales}, scheme)["weight"]
    # Its compressors would widen these to bfloat16 only.
    values = planes.get("weight_packed", planes.get("weight"))
    if values.dtype == torch.uint8:
        values = unpack_fp4_from_uint8(values, len(values), 2 * values.shape[1], dtype=torch.float32)
    return ct.dequantize(values, scales, args=scheme.weights, global_scale=planes.get("weight_global_scale"))


def write_compressed(name: str, groups: dict[str, Any], ignore: list[str], shuffled: bool = False) -> None:
    model = llama(torch.bfloat16)
    ct.apply_quantization_config(model, ct.QuantizationConfig(config_groups=groups, ignore=ignore))
    layers = {path: module for path, module in model.named_modules() if hasattr(module, "quantization_scheme")}
    for module in layers.values():
        calibrate(module)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    stored = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    decoded = {path: decompress(module.state_dict(), module.quantization_scheme) for path, module in layers.items()}
    with tempfile.TemporaryDirectory() as folder:
        model.config.architectures = ["LlamaForCausalLM"]
        model.config.dtype = torch.bfloat16
        model.config.save_pretrained(folder)
        compressor.update_config(folder)
        config = json.loads(Path(folder, "config.json").read_text())
    if shuffled:
        # The library no longer writes groups that are out of order, so the columns are shuffled afterwards.
        config["quantization_config"]["config_groups"]["group_0"]["weights"]["actorder"] = "group"
        for path, weight in decoded.items():
            order = torch.randperm(weight.shape[1])
            values = unpack_from_int32(stored[f"{path}.weight_packed"], 4, weight.shape)
            stored[f"{path}.weight_packed"] = pack_to_int32(values[:, order], 4)
            stored[f"{path}.weight_g_idx"] = (order // 16).int()
            decoded[path] = weight[:, order]
    write_model(name, config, stored, decoded)


def write_compressed_tensors() -> None:
    def group(targets: list[str], inputs: dict[str, Any] | None = None, **weights: Any) -> Any:
        return ct.QuantizationScheme(targets=targets, weights=weights, input_activations=inputs)

    def preset(name: str, targets: list[str]) -> Any:
        return ct.preset_name_to_scheme(name, targets)

    int4 = {"num_bits": 4, "type": "int", "group_size": 16}
    asymmetric = {"group_0": group(["Linear"], symmetric=False, **int4)}
    write_compressed("compressed_act_order", asymmetric, ["lm_head"], shuffled=True)
    integers = {
        "group_0": group(["Linear"], **int4),
        "group_1": group(["re:.*(gate|q)_proj"], symmetric=False, **int4),
        "group_2": group(["model.layers.0.mlp.gate_proj"], num_bits=8, type="int", strategy="channel"),
        "group_3": group(["re:.*down_proj"], symmetric=False, **int4 | {"num_bits": 8}),
        "group_4": preset("W8A8", ["re:.*o_proj"]),
    }
    write_compressed("compressed_integers", integers, ["re:.*v_proj"])
    inputs = {"num_bits": 8, "type": "float", "strategy": "token", "dynamic": True}
    float8 = {
        "group_0": preset("FP8", ["re:.*[qk]_proj"]),
        "group_1": preset("FP8_DYNAMIC", ["re:.*(v|up)_proj"]),
        "group_2": group(["Linear"], inputs, num_bits=8, type="float", strategy="block", block_structure=[16, 8]),
        "group_3": preset("MXFP8", ["re:.*down_proj"]),
    }
    write_compressed("compressed_fp8", float8, ["lm_head"])
    write_compressed("compressed_nvfp4", {"group_0": preset("NVFP4", ["Linear"])}, ["lm_head"])
    write_compressed("compressed_mxfp4", {"group_0": preset("MXFP4A16", ["Linear"])}, ["lm_head"])


def write_bitsandbytes(name: str, model: Any, **settings: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        quantisation = transformers.BitsAndBytesConfig(load_in_4bit=True, **settings)
        config, stored = saved(type(model).from_pretrained(folder, quantization_config=quantisation, device_map="cpu"))
    decoded = {}
    for path in [key.removesuffix(".weight.absmax") for key in stored if key.endswith(".weight.absmax")]:
        notes = {key: tensor for key, tensor in stored.items() if key.startswith(f"{path}.weight.")}
        state = bnb.QuantState.from_dict(notes, torch.device("cpu"))
        state.dtype = torch.float32
        # Blocks run on across rows, which its CPU decoder overlooks, so that gets one row for each block.
        shape, state.shape = state.shape, torch.Size([len(state.absmax), state.blocksize])
        decoded[path] = bnb.dequantize_4bit(stored[f"{path}.weight"], state).view(shape)
        assert (decoded[path] - model.get_submodule(path).weight).std() < 0.15 * decoded[path].std()
    write_model(name, config, stored, decoded)


def write_4_bit_tables() -> None:
    write_bitsandbytes("nf4", llama(torch.half), bnb_4bit_quant_type="nf4", llm_int8_skip_modules=["k_proj"])
    write_bitsandbytes("fp4", llama(torch.bfloat16), bnb_4bit_quant_storage=torch.bfloat16)
    # More than 256 blocks in a matrix, and rows that end within a block.
    write_bitsandbytes(
        "nf4_nested",
        llama(torch.half, intermediate_size=520),
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        llm_int8_skip_modules=["lm_head"],
    )
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1}
    bert = transformers.BertConfig(num_attention_heads=2, max_position_embeddings=16, initializer_range=0.3, **sizes)
    classifier = transformers.BertForSequenceClassification(bert)
    write_bitsandbytes("nf4_bert", classifier, bnb_4bit_quant_type="nf4", llm_int8_skip_modules=["classifier"])


def write_model_opt() -> None:
    def float8(weight: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        packed, scale = FP8QTensor.quantize(weight)
        planes = {"weight": packed._quantized_data, "weight_scale": scale, "input_scale": torch.tensor(0.5)}
        return planes, packed.dequantize(scale=scale)

    def float4(weight: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        packed, scales, overall = NVFP4QTensor.quantize(weight, 16)
        planes = {"weight": packed._quantized_data, "weight_scale": scales, "weight_scale_2": overall}
        decoded = packed.dequantize(scale=scales, double_scale=overall, block_sizes={-1: 16})
        return planes | {"input_scale": torch.tensor(0.5)}, decoded

    model = llama(torch.bfloat16)
    write_by_layer("modelopt_nvfp4", model, None, lambda p, w: None if "head" in p or "attn" in p else float4(w))
    notes = {"quant_algo": "NVFP4", "group_size": 16, "exclude_modules": ["lm_head", "model.layers.0.self_attn*"]}
    write_json(ROOT / "modelopt_nvfp4/hf_quant_config.json", {"quantization": notes})
    layers = {
        "model.layers.0.self_attn": {"quant_algo": "FP8"},
        "model.layers.0.mlp": {"quant_algo": "FP8"},
        "lm_head": {"quant_algo": "W4A16_NVFP4", "group_size": 16},
    }
    settings = {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION", "quantized_layers": layers}
    write_by_layer("modelopt_mixed", model, settings, lambda p, w: float4(w) if p == "lm_head" else float8(w))


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    transformers.logging.disable_progress_bar()
    shutil.rmtree(ROOT, ignore_errors=True)
    write_compressed_tensors()
    write_4_bit_tables()
    write_gptq_and_awq()
    write_model_opt()
    write_json(ROOT / "digests.json", digests)
    save_file(logits | {"input_ids": INPUT_IDS}, ROOT / "logits.safetensors")
