"""Write blocks of every GGUF type with what the gguf package decodes them to, and the IQ types' codebooks."""

from pathlib import Path

import gguf
import numpy as np
from gguf import quants
from safetensors.numpy import save_file

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures/gguf"
CODEBOOKS = ROOT / "core/kernels/codecs/gguf_codebooks.h"
ROWS, WIDTH = 2, 512

# Where a block's float16 scales start, for the types that do not have just one at their start.
FLOAT16_OFFSETS = {
    "Q4_1": (0, 2),
    "Q5_1": (0, 2),
    "Q2_K": (80, 82),
    "Q3_K": (108,),
    "Q4_K": (0, 2),
    "Q5_K": (0, 2),
    "Q6_K": (208,),
    "TQ1_0": (52,),
    "TQ2_0": (64,),
}


def random_blocks(kind: gguf.GGMLQuantizationType) -> np.ndarray:
    """Draw every byte at random, and then replace the scales with moderate ones."""
    random = np.random.default_rng(kind.value)
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    count = ROWS * WIDTH // weights
    blocks = random.integers(0, 256, (count, size), dtype=np.uint8)

    def scales() -> np.ndarray:
        return (random.uniform(0.002, 0.02, (count, 1)) * random.choice((-1, 1), (count, 1))).astype(np.float16)

    if kind.name == "MXFP4":
        blocks[:, 0] = random.integers(118, 128, count)
    elif kind.name == "NVFP4":
        blocks[:, :4] = random.integers(0, 0x40, (count, 4))
    elif kind.name == "IQ1_M":
        # The scale is spread over the top four bits of the last four 16-bit words.
        nibbles = (scales().view(np.uint16) >> np.array([0, 4, 8, 12])) & 0xF
        blocks[:, 49::2] = (blocks[:, 49::2] & 0xF) | (nibbles << 4)
    else:
        for offset in FLOAT16_OFFSETS.get(kind.name, (0,)):
            blocks[:, offset : offset + 2] = scales().view(np.uint8)
    return blocks.reshape(ROWS, -1)


def write_blocks() -> None:
    FIXTURES.mkdir(exist_ok=True)
    writer = gguf.GGUFWriter(FIXTURES / "blocks.gguf", "none")
    expected = {}
    for kind in quants._type_traits:
        if gguf.GGML_QUANT_SIZES[kind][0] == 1:
            continue
        blocks = random_blocks(kind)
        writer.add_tensor(kind.name, blocks, raw_dtype=kind)
        expected[kind.name] = quants.dequantize(blocks, kind).astype(np.float32)
        assert np.abs(expected[kind.name]).max() < 100
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    save_file(expected, FIXTURES / "blocks_expected.safetensors")


def codebook(name: str, codec: type, added: int = 0) -> str:
    codec.init_grid()
    rows = (codec.grid.reshape(codec.grid_shape) + added).astype(np.uint8)
    entries = [f"0x{row[::-1].tobytes().hex()}," for row in rows]
    kind, per_line = ("Bits64", 5) if rows.shape[1] == 8 else ("unsigned", 8)
    lines = ["    " + " ".join(entries[at : at + per_line]) for at in range(0, len(entries), per_line)]
    return "\n".join([f"LAYERLANE_TABLE {kind} {name}[{len(rows)}] = {{", *lines, "};"])


def write_codebooks() -> None:
    CODEBOOKS.write_text(
        f"""// Written by tests/reference/make_gguf_blocks.py. Do not edit.
// The numbers are ggml's, under the MIT licence: see packaging/LICENSES/ggml.txt.
#pragma once

#include "core/kernels/codecs/bits.h"

// The codebooks of GGUF's IQ types. An entry has one magnitude in each byte, the first in the lowest.
namespace layerlane::codec {{

// clang-format off
// NOLINTBEGIN(modernize-avoid-c-arrays)
{codebook("iq2xxsGrid", quants.IQ2_XXS)}

{codebook("iq2xsGrid", quants.IQ2_XS)}

{codebook("iq2sGrid", quants.IQ2_S)}

/// Each byte is its value plus 1, so 0, 1 and 2 stand for -1, 0 and 1.
{codebook("iq1Grid", quants.IQ1_S, 1)}

{codebook("iq3xxsGrid", quants.IQ3_XXS)}

{codebook("iq3sGrid", quants.IQ3_S)}
// NOLINTEND(modernize-avoid-c-arrays)
// clang-format on

}}  // namespace layerlane::codec
""",
        encoding="utf-8",
    )


if __name__ == "__main__":
    write_blocks()
    write_codebooks()
