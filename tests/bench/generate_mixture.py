"""Write a mixture of experts as a GGUF of seeded random blocks: generate_mixture.py SHAPE whole|cut|tiny FOLDER."""

import functools
import math
import os
import sys
import zlib
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from generate import random_blocks
from mixture_shapes import MIXTURES, Mixture
from numpy.typing import NDArray

# So loud that a token's own embedding decides where it is routed, which spreads the tokens evenly over the experts.
EMBEDDING_GAIN = 512


def plain_numbers(name: str, sizes: tuple[int, ...]) -> NDArray[np.float32]:
    if name.endswith("norm.weight"):
        return np.ones(sizes, np.float32)
    if name.endswith("ssm_a"):
        return np.full(sizes, -0.1, np.float32)
    numbers = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(sizes, np.float32)
    return numbers * np.float32(0.3 if "conv1d" in name else 0.02)


def write_header(shape: Mixture, path: Path) -> Any:
    writer = gguf.GGUFWriter(path, shape.architecture)
    adders = {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string, list: writer.add_array}
    for key, value in shape.keys().items():
        adders[type(value)](f"{shape.architecture}.{key}", value)
    writer.add_tokenizer_model("none")
    for name, sizes, kind in shape.tensors():
        stored = gguf.quant_shape_to_byte_shape(sizes, gguf.GGMLQuantizationType[kind])
        writer.add_tensor_info(name, stored, np.dtype(np.uint8), math.prod(stored), gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    return writer


def write_mixture(shape: Mixture, path: Path) -> None:
    """Each matrix is a window onto a pool of random blocks, which is a little larger than a layer's experts."""
    pool_weights = shape.experts * shape.inner * shape.hidden * 17 // 16

    @functools.cache
    def pool_of(kind: str, gain: int) -> NDArray[np.uint8]:
        return random_blocks(kind, pool_weights, gain)

    writer = write_header(shape, path)
    for name, sizes, kind in shape.tensors():
        if kind == "F32":
            writer.write_tensor_data(plain_numbers(name, sizes))
            continue
        pool = pool_of(kind, EMBEDDING_GAIN if name == "token_embd.weight" else 1)
        count = math.prod(sizes) // gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]][0]
        if count < len(pool):
            start = zlib.crc32(name.encode()) % (len(pool) - count)
            writer.write_tensor_data(pool[start : start + count])
        else:
            # Each round of the pool is a block shorter than the last, so that its rows start elsewhere.
            rounds = [pool[zlib.crc32(name.encode()) % 997 + turn :] for turn in range(count // len(pool) + 2)]
            writer.write_tensor_data(np.concatenate(rounds)[:count])
    writer.close()


if __name__ == "__main__":
    folder = Path(sys.argv[3])
    folder.mkdir(parents=True)
    write_mixture(MIXTURES[sys.argv[1]][sys.argv[2]], folder / "model.gguf")
    # So that no write-back competes with the measurements.
    os.sync()
