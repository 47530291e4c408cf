"""GGUFs with the headers of large models and holes for their weights, from which llama.cpp works out its memory."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Shapes = dict[str, tuple[int, ...]]


def write(path: Path, keys: dict[str, Any], vocabulary: int, blocks: list[Shapes], is_tied: bool = False) -> Path:
    """The file's name is its architecture. A tensor's name gets ".weight" unless it ends in a dot or ".bias"."""
    hidden = keys["embedding_length"]
    shapes: Shapes = {"token_embd": (vocabulary, hidden), "output_norm": (hidden,)}
    shapes |= {} if is_tied else {"output": (vocabulary, hidden)}
    for number, block in enumerate(blocks):
        shapes |= {f"blk.{number}.{name}": shape for name, shape in (block | {"attn_norm": (hidden,)}).items()}
    usual = {"block_count": len(blocks), "vocab_size": vocabulary, "context_length": 131072}
    writer = gguf.GGUFWriter(path, path.stem)
    writer.add_tokenizer_model("no_vocab")
    writer.add_float32(f"{path.stem}.attention.layer_norm_rms_epsilon", 1e-6)
    for key, value in (usual | keys).items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"{path.stem}.{key}", value)
    data = 0
    for name, shape in shapes.items():
        is_small = len(shape) == 1 or shape[-1] < 32 or name.endswith((".bias", "gate_inp", "ssm_norm"))
        kind = gguf.GGMLQuantizationType["F32" if is_small else "Q4_0"]
        weights, size = gguf.GGML_QUANT_SIZES[kind]
        size *= math.prod(shape) // weights
        whole = name.rstrip(".") if name.endswith((".", ".bias")) else f"{name}.weight"
        writer.add_tensor_info(whole, shape, np.dtype(np.float32), size, raw_dtype=kind)
        data += writer.ggml_pad(size, 32)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, writer.ggml_pad(path.stat().st_size, 32) + data)
    return path


def sizes(hidden: int, inner: Any, heads: int, groups: Any, head: int) -> dict[str, Any]:
    keys = {"head_count": heads, "head_count_kv": groups, "key_length": head, "value_length": head}
    return {"embedding_length": hidden, "feed_forward_length": inner} | {f"attention.{k}": v for k, v in keys.items()}


def expert_sizes(count: int, used: int, inner: int) -> dict[str, Any]:
    return {"expert_count": count, "expert_used_count": used, "expert_feed_forward_length": inner}


def state_sizes(inner: int, groups: int, heads: int) -> dict[str, Any]:
    keys = {"conv_kernel": 4, "state_size": 128, "inner_size": inner, "group_count": groups, "time_step_rank": heads}
    return {f"ssm.{key}": value for key, value in keys.items()}


def vectors(length: int, *names: str) -> Shapes:
    return dict.fromkeys(names, (length,))


def attention(hidden: int, queries: int, keys: int) -> Shapes:
    shapes: Shapes = {"attn_q": (queries, hidden), "attn_k": (keys, hidden), "attn_v": (keys, hidden)}
    return shapes | {"attn_output": (hidden, queries)}


def mlp(hidden: int, inner: int, suffix: str = "") -> Shapes:
    shapes = {"gate": (inner, hidden), "up": (inner, hidden), "down": (hidden, inner)}
    return {f"ffn_{name}{suffix}": shape for name, shape in shapes.items()}


def experts(hidden: int, inner: int, count: int) -> Shapes:
    stacks: Shapes = {name: (count, *shape) for name, shape in mlp(hidden, inner, "_exps").items()}
    return stacks | {"ffn_gate_inp": (count, hidden)}


def write_all(folder: Path) -> Iterator[Path]:
    """Gemma 3 27B, Qwen3-30B-A3B, DeepSeek-V2-Lite, Qwen3.5-27B, gpt-oss-20b, and a dense Nemotron-H."""
    head_norms = ("attn_q_norm", "attn_k_norm")
    block = attention(5376, 4096, 2048) | mlp(5376, 21504) | vectors(128, *head_norms)
    block |= vectors(5376, "ffn_norm", "post_attention_norm", "post_ffw_norm")
    keys = sizes(5376, 21504, 32, 16, 128) | {"attention.sliding_window": 1024}
    yield write(folder / "gemma3.gguf", keys, 262208, [block] * 62, is_tied=True)

    block = attention(2048, 4096, 512) | experts(2048, 768, 128) | vectors(128, *head_norms) | {"ffn_norm": (2048,)}
    keys = sizes(2048, 6144, 32, 4, 128) | expert_sizes(128, 8, 768)
    yield write(folder / "qwen3moe.gguf", keys, 151936, [block] * 48)

    block = {"attn_q": (3072, 2048), "attn_kv_a_mqa": (576, 2048), "attn_kv_a_norm": (512,), "ffn_norm": (2048,)}
    block |= {"attn_k_b": (16, 512, 128), "attn_v_b": (16, 128, 512), "attn_output": (2048, 2048)}
    keys = sizes(2048, 10944, 16, 1, 576) | expert_sizes(64, 6, 1408)
    keys |= {"attention.value_length": 512, "attention.kv_lora_rank": 512, "rope.dimension_count": 64}
    keys |= {"attention.key_length_mla": 192, "attention.value_length_mla": 128}
    keys |= {"leading_dense_block_count": 1, "expert_shared_count": 2}
    sparse = block | experts(2048, 1408, 64) | mlp(2048, 2816, "_shexp")
    yield write(folder / "deepseek2.gguf", keys, 102400, [block | mlp(2048, 10944), *[sparse] * 26])

    block = mlp(5120, 17408) | {"post_attention_norm": (5120,)}
    full = block | attention(5120, 6144, 1024) | vectors(256, *head_norms) | {"attn_q": (12288, 5120)}
    block |= {"attn_qkv": (10240, 5120), "attn_gate": (6144, 5120), "ssm_conv1d": (10240, 4), "ssm_norm": (128,)}
    block |= {"ssm_alpha": (48, 5120), "ssm_beta": (48, 5120), "ssm_out": (5120, 6144)}
    block |= vectors(48, "ssm_a.", "ssm_dt.bias")
    keys = sizes(5120, 17408, 24, 4, 256) | state_sizes(6144, 16, 48)
    keys |= {"full_attention_interval": 4, "rope.dimension_count": 64, "rope.dimension_sections": [11, 11, 10, 0]}
    yield write(folder / "qwen35.gguf", keys, 248320, [block, block, block, full] * 16)

    block = attention(2880, 4096, 512) | experts(2880, 2880, 32)
    block |= {f"{name}.bias": shape[:-1] for name, shape in block.items()}
    block |= {"attn_sinks": (64,), "post_attention_norm": (2880,)}
    keys = sizes(2880, 2880, 64, 8, 64) | expert_sizes(32, 4, 2880) | {"attention.sliding_window": 128}
    yield write(folder / "gpt-oss.gguf", keys, 201088, [block] * 24)

    block = {"ssm_in": (18560, 4096), "ssm_conv1d": (10240, 4), "ssm_norm": (8, 1024), "ssm_out": (4096, 8192)}
    block |= {"ssm_conv1d.bias": (10240,)}
    block |= {"ssm_dt.bias": (128,), "ssm_a.": (128, 1), "ssm_d.": (128, 1)}
    dense: Shapes = {"ffn_up": (21504, 4096), "ffn_down": (4096, 21504)}
    keys = sizes(4096, [0, 21504, 0, 0] * 12, 32, [0, 0, 0, 8] * 12, 128) | state_sizes(8192, 8, 128)
    yield write(folder / "nemotron_h.gguf", keys, 131072, [block, dense, block, attention(4096, 4096, 1024)] * 12)
