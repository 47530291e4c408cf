"""Write a tiny GGUF of each family with llama.cpp's converter, and what transformers computes with its weights.

Give the folder of llama.cpp's source. The fixtures were made with the copy in llama-cpp-python 0.3.38.

Each matrix is drawn in its packed type, and transformers gets what that decodes to. The converter then lays out those
numbers, and each row that it writes is swapped for its packed bytes. So the layout is the converter's alone.
"""

import argparse
import importlib
import itertools
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import transformers
from make_models import VOCABULARY, load, random_model
from safetensors.torch import save_file

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures/gguf/models"
PROMPT = [7, 31, 4, 48, 15, 26, 9, 40, 2, 19, 33]
SHORT_PROMPT = 6
NEW_TOKENS = 5
SPREAD = 0.25
MIXED = ("Q8_0", "Q4_0", "Q5_1", "F16", "Q4_1", "IQ4_NL", "BF16", "Q5_0", "MXFP4")

SIZES: dict[str, Any] = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
}
LLAMA = SIZES | {"num_key_value_heads": 2, "rms_norm_eps": 1e-3}
ONE_LAYER = LLAMA | {"num_hidden_layers": 1}
GEMMA = LLAMA | {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16, "sliding_window": 5}
GEMMA |= {"query_pre_attn_scalar": 16}
NEOX = SIZES | {"layer_norm_eps": 1e-3}
EXPERTS = {"num_local_experts": 3, "num_experts_per_tok": 2}
QWEN_EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "norm_topk_prob": True}
LLAMA3_ROPE = {"rope_type": "llama3", "rope_theta": 200.0, "factor": 8.0, "original_max_position_embeddings": 32}
LLAMA3_ROPE |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "rope_theta": 50.0, "factor": 4.0, "original_max_position_embeddings": 16}

Tensors = dict[str, tuple[np.ndarray, str]]


def keep_experts_apart(tensors: Tensors) -> None:
    """Name them as the first GGUFs of Mixtral do."""
    for name in [name for name in tensors if "_exps" in name]:
        data, kind = tensors.pop(name)
        for number, expert in enumerate(data):
            tensors[name.replace("_exps", f".{number}")] = (expert, kind)


def join(tensors: Tensors, parts: tuple[str, ...], whole: str) -> None:
    pieces = [tensors.pop(f"blk.0.{part}.weight") for part in parts]
    tensors[f"blk.0.{whole}.weight"] = (np.concatenate([data for data, _ in pieces], axis=-2), pieces[0][1])


@dataclass
class Recipe:
    """A model, and how its file departs from the converter's."""

    model_type: str
    settings: dict[str, Any]
    # The matrices take these in turn, starting with the embedding.
    types: tuple[str, ...] = MIXED
    # What transformers no longer writes and the converter still reads.
    old_settings: dict[str, Any] = field(default_factory=dict)
    more_keys: dict[str, int] = field(default_factory=dict)
    rearrange: Callable[[Tensors], None] = lambda _: None
    tensors_per_file: int = 0


RECIPES = {
    "llama": Recipe("llama", LLAMA | {"attention_bias": True, "mlp_bias": True, "rope_theta": 500.0}),
    "llama_linear": Recipe("llama", ONE_LAYER | {"rope_parameters": {"rope_type": "linear", "factor": 2.5}}, ("F32",)),
    "llama3": Recipe(
        "llama", LLAMA | {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True}, tensors_per_file=12
    ),
    "llama_yarn": Recipe(
        "llama",
        ONE_LAYER | {"rope_parameters": YARN | {"beta_fast": 2.0, "beta_slow": 0.25, "attention_factor": 1.3}},
        ("Q4_0",),
        rearrange=lambda tensors: join(tensors, ("attn_q", "attn_k", "attn_v"), "attn_qkv"),
    ),
    "llama_k": Recipe(
        "llama",
        ONE_LAYER | {"hidden_size": 256, "head_dim": 8, "tie_word_embeddings": True},
        ("Q6_K", "Q4_K", "Q5_K", "Q3_K", "Q4_0", "IQ4_XS", "Q2_K", "Q5_0"),
    ),
    "mistral": Recipe("mistral", ONE_LAYER | {"sliding_window": 5}, more_keys={"llama.attention.sliding_window": 5}),
    "mixtral": Recipe("mixtral", LLAMA | EXPERTS, ("Q4_0", "Q5_0", "Q4_1")),
    "mixtral_apart": Recipe("mixtral", ONE_LAYER | EXPERTS, ("Q4_0",), rearrange=keep_experts_apart),
    "qwen2": Recipe("qwen2", ONE_LAYER | {"rope_parameters": YARN}),
    "qwen3": Recipe("qwen3", ONE_LAYER | {"head_dim": 16, "tie_word_embeddings": True, "rope_theta": 1e6}),
    "qwen3moe": Recipe(
        "qwen3_moe",
        ONE_LAYER | QWEN_EXPERTS | {"head_dim": 8},
        ("Q4_0", "Q5_1", "MXFP4"),
        rearrange=lambda tensors: join(tensors, ("ffn_gate_exps", "ffn_up_exps"), "ffn_gate_up_exps"),
    ),
    "qwen3moe_nvfp4": Recipe(
        "qwen3_moe",
        ONE_LAYER | QWEN_EXPERTS | {"hidden_size": 64, "head_dim": 8},
        ("Q4_0", "NVFP4", "NVFP4", "NVFP4", "Q4_0", "NVFP4", "Q4_0", "NVFP4"),
    ),
    "gemma2": Recipe("gemma2", GEMMA | {"attn_logit_softcapping": 1.5, "final_logit_softcapping": 4.0}),
    "gemma3": Recipe(
        "gemma3_text",
        GEMMA
        | {
            "layer_types": ["sliding_attention", "full_attention"],
            "rope_parameters": {
                "sliding_attention": {"rope_type": "default", "rope_theta": 70.0},
                "full_attention": {"rope_type": "linear", "factor": 3.0, "rope_theta": 900.0},
            },
        },
        more_keys={"gemma3.attention.sliding_window_pattern": 2},
    ),
    "phi3": Recipe("phi3", ONE_LAYER | {"pad_token_id": None, "sliding_window": 7, "rope_theta": 300.0}),
    "phi3_long": Recipe(
        "phi3",
        ONE_LAYER
        | {
            "pad_token_id": None,
            "original_max_position_embeddings": 8,
            "partial_rotary_factor": 0.75,
            "rope_parameters": {"rope_type": "longrope", "short_factor": [1, 1.5, 2], "long_factor": [2, 5, 9]},
        },
    ),
    "gpt2": Recipe(
        "gpt2",
        {"vocab_size": VOCABULARY, "n_embd": 32, "n_head": 4, "n_layer": 1, "n_positions": 32},
        ("Q8_0", "F32", "Q4_0", "F16", "Q4_1", "Q5_0"),
        {"n_ctx": 32},
    ),
    "gptneox": Recipe("gpt_neox", NEOX | {"rotary_pct": 0.5}, old_settings={"rotary_pct": 0.5}),
    "gptneox_serial": Recipe(
        "gpt_neox",
        NEOX | {"num_hidden_layers": 1, "rotary_pct": 1.0, "use_parallel_residual": False},
        old_settings={"rotary_pct": 1.0},
    ),
}


class Packer:
    """Draws matrices in GGUF's types, and remembers the bytes of each row."""

    def __init__(self, gguf: Any, seed: int) -> None:
        self.gguf = gguf
        self.random = np.random.default_rng(seed)
        self.rows: dict[bytes, tuple[np.ndarray, str, float]] = {}

    def draw(self, shape: tuple[int, ...], name: str) -> np.ndarray:
        """Give the numbers that a new matrix of that type stands for."""
        if len(shape) == 3:
            return np.stack([self.draw(shape[1:], name) for _ in range(shape[0])])
        kind = self.gguf.GGMLQuantizationType[name]
        spread = SPREAD * (32 / shape[1]) ** 0.5
        scale = np.float32(1)
        try:
            packed = self.gguf.quants.quantize(self.random.normal(0, spread, shape).astype(np.float32), kind)
        except NotImplementedError:
            packed = self.random_blocks(shape, name, spread)
        numbers = self.gguf.quants.dequantize(packed, kind)
        if name == "NVFP4":
            scale = np.float32(spread / numbers.std())
        numbers = (numbers * scale).astype(np.float32)
        self.rows |= {row.tobytes(): (own, name, scale) for row, own in zip(numbers, packed, strict=True)}
        return numbers

    def random_blocks(self, shape: tuple[int, ...], name: str, spread: float) -> np.ndarray:
        """For the types that the gguf package cannot write: random bytes, with scales that give that spread."""
        kind = self.gguf.GGMLQuantizationType[name]
        weights, size = self.gguf.GGML_QUANT_SIZES[kind]
        blocks = self.random.integers(0, 256, (shape[0] * shape[1] // weights, size), dtype=np.uint8)
        if name == "NVFP4":
            blocks[:, :4] = self.random.integers(0x30, 0x40, (len(blocks), 4))
            return blocks.reshape(shape[0], -1)
        signs = self.random.choice((-1.0, 1.0), (len(blocks), 1))
        offsets = importlib.import_module("make_gguf_blocks").FLOAT16_OFFSETS.get(name, (0,))

        def scaled_by(scale: float) -> np.ndarray:
            for offset in offsets:
                blocks[:, offset : offset + 2] = (signs * scale).astype(np.float16).view(np.uint8)
            return blocks.reshape(shape[0], -1)

        return scaled_by(spread / self.gguf.quants.dequantize(scaled_by(1), kind).std())

    def pack(self, name: str, data: np.ndarray) -> Tensors:
        """Give the tensors that stand for one of the converter's."""
        rows = [self.rows.get(row.tobytes()) for row in data.reshape(-1, data.shape[-1])]
        if rows[0] is None:
            return {name: (data, "F32")}
        kind = rows[0][1]
        tensors = {name: (np.stack([row[0] for row in rows]).reshape(*data.shape[:-1], -1), kind)}
        if kind == "NVFP4":
            scales = np.array([row[2] for row in rows[:: data.shape[-2]]], np.float32)
            tensors[name.replace(".weight", ".scale")] = (scales, "F32")
            tensors[name.replace(".weight", ".input_scale")] = (scales * 3, "F32")
        return tensors


def draw_matrices(model: Any, packer: Packer, types: tuple[str, ...]) -> None:
    turns = itertools.cycle(types)
    for name, parameter in model.named_parameters():
        # llama.cpp keeps routers in float32.
        if parameter.dim() < 2 or name.endswith("mlp.gate.weight"):
            continue
        is_conv1d = isinstance(model.get_submodule(name.rpartition(".")[0]), transformers.Conv1D)
        matrix = parameter.T if is_conv1d else parameter
        matrix.copy_(torch.from_numpy(packer.draw(tuple(matrix.shape), next(turns))))


def write_vocabulary(writer: Any) -> None:
    """Write just enough to spell a prompt, and two tokens that end a text, of which a key names one."""
    letters = [chr(code) for code in (*range(ord("a"), ord("z") + 1), *range(ord("A"), ord("W") + 1))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(["<|endoftext|>", *letters, "Ġ", "ab", "<|im_end|>"])
    writer.add_token_types([3, *[1] * (VOCABULARY - 2), 3])
    writer.add_token_merges(["a b"])
    writer.add_eos_token_id(0)


def convert(folder: Path, name: str, packer: Packer) -> None:
    recipe, gguf = RECIPES[name], packer.gguf
    config = json.loads((folder / "config.json").read_text())
    # Gemma 3's converter counts the tokens.
    vocabulary = {"model": {"vocab": dict.fromkeys(map(str, range(VOCABULARY)), 0)}, "added_tokens": []}
    (folder / "tokenizer.json").write_text(json.dumps(vocabulary))
    converter = importlib.import_module("conversion").get_model_class(config["architectures"][0])(
        folder,
        gguf.LlamaFileType.ALL_F32,
        FIXTURES / f"{name}.gguf",
        eager=True,
        model_name=name,
        split_max_tensors=recipe.tensors_per_file,
    )
    converter.hparams |= recipe.old_settings
    writer = converter.gguf_writer
    add_tensor, prepare_tensors = writer.add_tensor, converter.prepare_tensors

    def prepare_packed_tensors() -> None:
        tensors: Tensors = {}
        writer.add_tensor = lambda own, data, **_: tensors.update(packer.pack(own, data))
        prepare_tensors()
        recipe.rearrange(tensors)
        for own, (data, kind) in tensors.items():
            add_tensor(own, np.ascontiguousarray(data), raw_dtype=gguf.GGMLQuantizationType[kind])
        for key, value in recipe.more_keys.items():
            writer.add_uint32(key, value)

    def set_vocab() -> None:
        if name == "llama_linear":
            write_vocabulary(writer)
        else:
            writer.add_tokenizer_model("no_vocab")
            writer.add_vocab_size(VOCABULARY)

    converter.prepare_tensors, converter.set_vocab = prepare_packed_tensors, set_vocab
    converter.write()


def expected_outputs(model: Any, name: str) -> dict[str, torch.Tensor]:
    ids = torch.tensor([PROMPT])
    outputs = {"short_logits": model(ids[:, :SHORT_PROMPT]).logits[:, -1:], "logits": model(ids).logits}
    steps = model.generate(
        ids, max_new_tokens=NEW_TOKENS, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    outputs["step_logits"] = torch.stack(steps.logits, dim=1)
    return {f"{name}.{key}": tensor.contiguous() for key, tensor in outputs.items()}


def write_adapter(model: Any) -> dict[str, torch.Tensor]:
    targets = ["q_proj", "k_proj", "down_proj"]
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules=targets, init_lora_weights=False))
    adapted.peft_config["default"].base_model_name_or_path = None
    adapted.peft_config["default"].target_modules = targets
    folder = FIXTURES / "adapter"
    adapted.save_pretrained(folder)
    (folder / "README.md").unlink()
    config = json.loads((folder / "adapter_config.json").read_text()) | {"base_model_name_or_path": None}
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
    return {"adapter.logits": adapted(torch.tensor([PROMPT])).logits}


def write_models(gguf: Any) -> None:
    shutil.rmtree(FIXTURES, ignore_errors=True)
    FIXTURES.mkdir(parents=True)
    expected = {"input_ids": torch.tensor([PROMPT])}
    for name, recipe in RECIPES.items():
        seed = sum(name.encode())
        torch.manual_seed(seed)
        model, packer = random_model(recipe.model_type, recipe.settings), Packer(gguf, seed)
        draw_matrices(model, packer, recipe.types)
        with tempfile.TemporaryDirectory() as parent:
            folder = Path(parent) / name
            model.save_pretrained(folder)
            expected |= expected_outputs(load(folder), name)
            if name == "llama":
                expected |= write_adapter(load(folder))
            convert(folder, name, packer)
    save_file(expected, FIXTURES / "expected.safetensors")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_cpp", type=Path)
    source = parser.parse_args().llama_cpp
    # The converter needs the gguf package that it comes with.
    sys.path[:0] = [str(source / "gguf-py"), str(source)]
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    write_models(importlib.import_module("gguf"))
