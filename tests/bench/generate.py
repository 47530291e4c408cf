"""Write a model with seeded random weights: generate.py SHAPE sharded|single|gguf FOLDER."""

import json
import math
import os
import sys
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from shapes import SHAPES, VOCABULARY, Shape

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


def write_gguf(shape: Shape, path: Path) -> None:
    import gguf

    weights = Weights(shape)
    head_size = shape.hidden // shape.heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(4096)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.inner)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_value_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(head_size)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")
    for _, name, sizes in shape.tensors():
        # llama.cpp keeps norms as float32.
        kind, width = (gguf.GGMLQuantizationType.F32, 4) if len(sizes) == 1 else (gguf.GGMLQuantizationType.BF16, 2)
        writer.add_tensor_info(name, sizes, np.dtype(f"f{width}"), width * math.prod(sizes), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, _, sizes in shape.tensors():
        bits = weights.get(name, sizes)
        if "q_proj" in name or "k_proj" in name:
            # It rotates neighbouring pairs where transformers rotates halves.
            bits = bits.reshape(-1, 2, head_size // 2, shape.hidden).swapaxes(1, 2).reshape(sizes)
        writer.write_tensor_data(np.ones(sizes, dtype=np.float32) if len(sizes) == 1 else bits)
    writer.close()


def main(shape: Shape, layout: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    if layout == "gguf":
        write_gguf(shape, folder / "model.gguf")
    else:
        write_safetensors(shape, folder, SHARD_BYTES if layout == "sharded" else shape.size())
    # So that no write-back competes with the measurements.
    os.sync()


if __name__ == "__main__":
    main(SHAPES[sys.argv[1]], sys.argv[2], Path(sys.argv[3]))
