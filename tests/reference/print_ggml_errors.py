"""Print the errors of ggml's quantisers on QuantisingTest's weights. Give it the path of llama.cpp's libggml-base."""

import ctypes
import sys

import gguf
import numpy as np

ROWS = 16


def seeded_weights(width: int) -> np.ndarray:
    """Bell-shaped, with an outlier at every 97th place. RandomState draws the same numbers as std::mt19937."""
    draws = np.random.RandomState(1).randint(0, 2**32, (ROWS * width, 3), dtype=np.uint32) >> 16
    weights = (draws.sum(axis=1).astype(np.float32) - 3 * 2**15) / 2**20
    weights[::97] *= 4
    return weights.reshape(ROWS, width)


def relative_error(ggml: ctypes.CDLL, kind: gguf.GGMLQuantizationType, width: int) -> float:
    weights = seeded_weights(width)
    blocks = np.zeros(gguf.quant_shape_to_byte_shape(weights.shape, kind), np.uint8)
    sizes = map(ctypes.c_int64, (0, ROWS, width))
    ggml.ggml_quantize_chunk(kind.value, weights.ctypes, blocks.ctypes, *sizes, None)
    return float(np.linalg.norm(gguf.dequantize(blocks, kind) - weights) / np.linalg.norm(weights))


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    for name, width in {"Q8_0": 800, "Q6_K": 768, "Q5_K": 768, "Q4_K": 768, "Q5_1": 800, "Q5_0": 800}.items():
        print(name, f"{relative_error(library, gguf.GGMLQuantizationType[name], width):.5f}")
