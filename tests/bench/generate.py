"""Write a model with seeded random weights: generate.py SHAPE sharded|single|gguf|MIX FOLDER."""

import json
import math
import os
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from shapes import MIXES, SHAPES, Shape, has_more_bits

SHARD_BYTES = 5 * 10**9
BFLOAT16_ONE = 0x3F80


class Weights:
    """bfloat16 bits. Tensors are windows onto one pool, since drawing 13 billion numbers takes minutes."""

    def __init__(self, shape: Shape) -> None:
        largest = max(math.prod(sizes) for _, _, sizes in shape.tensors())
        drawn = np.random.default_rng(1).standard_normal(largest + 2**24, dtype=np.float32) * np.float32(0.02)
        self.pool = (drawn.view(np.uint32) >> 16).astype(np.uint16)

    def get(self, name: str, sizes: tuple[int, ...]) -> NDArray[np.uint16]:
        if len(sizes) == 1:
            return np.full(sizes, BFLOAT16_ONE, dtype=np.uint16)
        start = zlib.crc32(name.encode()) % 2**24
        return self.pool[start : start + math.prod(sizes)].reshape(sizes)


def write_shard(path: Path, tensors: dict[str, NDArray[np.uint16]]) -> None:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    offset = 0
    for name, bits in tensors.items():
        header[name] = {"dtype": "BF16", "shape": bits.shape, "data_offsets": [offset, offset + bits.nbytes]}
        offset += bits.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for bits in tensors.values():
            file.write(bits.data)


def write_safetensors(shape: Shape, folder: Path, shard_bytes: int) -> None:
    weights = Weights(shape)
    shards: dict[int, dict[str, NDArray[np.uint16]]] = {}
    written = 0
    for name, _, sizes in shape.tensors():
        shards.setdefault(written // shard_bytes, {})[name] = weights.get(name, sizes)
        written += 2 * math.prod(sizes)
    files = {}
    for index, tensors in shards.items():
        name = f"model-{index + 1:05}-of-{len(shards):05}.safetensors" if len(shards) > 1 else "model.safetensors"
        write_shard(folder / name, tensors)
        files.update(dict.fromkeys(tensors, name))
    if len(shards) > 1:
        listing = {"metadata": {"total_size": written}, "weight_map": files}
        (folder / "model.safetensors.index.json").write_text(json.dumps(listing))
    (folder / "config.json").write_text(json.dumps(shape.config()))


def start_gguf(shape: Shape, path: Path, types: dict[str, str]) -> Any:
    """A writer that has written everything but the tensors' values. `types` has the type of each matrix."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(4096)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.inner)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_value_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(shape.hidden // shape.heads)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")
    for _, name, sizes in shape.tensors():
        # llama.cpp keeps norms as float32.
        kind = gguf.GGMLQuantizationType["F32" if len(sizes) == 1 else types[name]]
        stored = gguf.quant_shape_to_byte_shape(sizes, kind)
        writer.add_tensor_info(name, stored, np.dtype(np.uint8), math.prod(stored), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    return writer


def write_gguf(shape: Shape, path: Path) -> None:
    weights = Weights(shape)
    head_size = shape.hidden // shape.heads
    writer = start_gguf(shape, path, {name: "BF16" for _, name, _ in shape.tensors()})
    for name, _, sizes in shape.tensors():
        bits = weights.get(name, sizes)
        if "q_proj" in name or "k_proj" in name:
            # It rotates neighbouring pairs where transformers rotates halves.
            bits = bits.reshape(-1, 2, head_size // 2, shape.hidden).swapaxes(1, 2).reshape(sizes)
        writer.write_tensor_data(np.ones(sizes, dtype=np.float32) if len(sizes) == 1 else bits)
    writer.close()


def type_in_mix(mix: str, shape: Shape, name: str) -> str:
    """The type of one matrix. As in llama.cpp's own files, the head has more bits, and so do parts of Q4_K_M."""
    if name == ("token_embd.weight" if shape.is_tied else "output.weight"):
        return "Q8_0" if mix in ("Q8_0", "MXFP4") else "Q6_K"
    if mix != "Q4_K_M":
        return mix
    if "attn_v" not in name and "ffn_down" not in name:
        return "Q4_K"
    return "Q6_K" if has_more_bits(int(name.split(".")[1]), shape.layers) else "Q4_K"


def random_blocks(kind: str, weights: int, gain: int = 1) -> NDArray[np.uint8]:
    """Random bytes, but for each block's scales, which give the weights a mean near 0 and a deviation near 0.02.

    `gain` multiplies that, for the types whose scales are floats.
    """
    import gguf

    weights_per_block, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
    offset, scales = {
        "Q4_K": (0, np.array([7.7e-5, 7.5 * 7.7e-5], np.float16)),
        "Q6_K": (208, np.array([1.5e-5], np.float16)),
        "Q8_0": (0, np.array([2.7e-4], np.float16)),
        "IQ4_XS": (0, np.array([1.6e-5], np.float16)),
        "MXFP4": (0, np.array([120], np.uint8)),
    }[kind]
    blocks = np.random.default_rng(1).integers(256, size=(weights // weights_per_block, block_bytes), dtype=np.uint8)
    if kind == "Q8_0":
        blocks[blocks == 0x80] = 0  # No quantiser writes -128.
    blocks[:, offset : offset + scales.nbytes] = (scales * gain).view(np.uint8)
    return blocks


def write_quantised_gguf(shape: Shape, mix: str, path: Path) -> None:
    """Each matrix is a window onto a pool of random blocks, so that no time goes into quantising."""
    types = {name: type_in_mix(mix, shape, name) for _, name, sizes in shape.tensors() if len(sizes) == 2}
    pool_weights = 2 * max(math.prod(sizes) for _, _, sizes in shape.tensors())
    pools = {kind: random_blocks(kind, pool_weights) for kind in set(types.values())}
    writer = start_gguf(shape, path, types)
    for _, name, sizes in shape.tensors():
        if len(sizes) == 1:
            writer.write_tensor_data(np.ones(sizes, dtype=np.float32))
            continue
        pool = pools[types[name]]
        start = zlib.crc32(name.encode()) % (len(pool) // 2)
        writer.write_tensor_data(pool[start : start + len(pool) * math.prod(sizes) // pool_weights])
    writer.close()


def main(shape: Shape, layout: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    if layout == "gguf":
        write_gguf(shape, folder / "model.gguf")
    elif layout in MIXES:
        write_quantised_gguf(shape, layout, folder / "model.gguf")
    else:
        write_safetensors(shape, folder, SHARD_BYTES if layout == "sharded" else shape.size())
    # So that no write-back competes with the measurements.
    os.sync()


if __name__ == "__main__":
    main(SHAPES[sys.argv[1]], sys.argv[2], Path(sys.argv[3]))
