"""Write a tiny GGUF of each family with llama.cpp's converter, and what transformers computes with its weights.

Give the folder of llama.cpp's source. The fixtures were made with the copy in llama-cpp-python 0.3.38.

Each matrix is drawn in its packed type, and transformers gets what that decodes to. The converter then lays out those
numbers, and each row that it writes is swapped for its packed bytes. So the layout is the converter's alone.
Where it moves columns too, the numbers are whole steps of one size, which Q8_0 holds in any order.
"""

import argparse
import copy
import importlib
import itertools
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import peft
import torch
import transformers
from gguf_recipes import RECIPES, Recipe, Tensors
from make_models import VOCABULARY, load, randomised
from safetensors.torch import load_file, save_file

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures/gguf/models"
PROMPT = [7, 31, 4, 48, 15, 26, 9, 40, 2, 19, 33]
SHORT_PROMPT = 6
NEW_TOKENS = 5
SPREAD = 0.25
# The step of the matrices whose rows the converter takes apart.
GRID = 2.0**-8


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
        spread = SPREAD * (32 / shape[1]) ** 0.5
        if name == "grid":
            return ((self.random.normal(0, spread, shape) / GRID).round().clip(-127, 127) * GRID).astype(np.float32)
        kind = self.gguf.GGMLQuantizationType["F16" if shape[1] % 32 else name]
        scale = np.float32(1)
        try:
            packed = self.gguf.quants.quantize(self.random.normal(0, spread, shape).astype(np.float32), kind)
        except NotImplementedError:
            packed = self.random_blocks(shape, name, spread)
        numbers = self.gguf.quants.dequantize(packed, kind)
        if name == "NVFP4":
            scale = np.float32(spread / numbers.std())
        numbers = (numbers * scale).astype(np.float32)
        self.rows |= {row.tobytes(): (own, kind.name, scale) for row, own in zip(numbers, packed, strict=True)}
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
        if rows[0] is None and data.ndim > 1 and data.shape[-1] % 32 == 0 and not (data % GRID).any():
            steps = (data / GRID).astype(np.int8).reshape(-1, 32).view(np.uint8)
            blocks = np.hstack([np.full((len(steps), 1), GRID, np.float16).view(np.uint8), steps])
            return {name: (blocks.reshape(*data.shape[:-1], -1), "Q8_0")}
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
        # llama.cpp keeps routers and convolutions in float32, and towers in another file.
        is_plain = re.search(
            r"\.gate\.weight|router|shared_expert_gate|conv1d|hc\\.|hc_fn|_ape|visual|vision|projector", name
        )
        if parameter.dim() < 2 or is_plain or name.endswith("bias"):
            continue
        owner = type(model.get_submodule(name.rpartition(".")[0])).__name__
        matrix = parameter.mT if owner in ("Conv1D", "GptOssExperts", "Llama4TextExperts") else parameter
        kind = "grid" if re.search(r"kv_b_proj|linear_attn\.out_proj", name) else next(turns)
        matrix.copy_(torch.from_numpy(packer.draw(tuple(matrix.shape), kind)))


def make_model(recipe: Recipe) -> Any:
    if "text_config" in recipe.settings:
        text = recipe.settings["text_config"] | {"bos_token_id": None, "eos_token_id": None}
        config = transformers.AutoConfig.for_model(recipe.model_type, **recipe.settings | {"text_config": text})
        model = randomised(transformers.AutoModelForImageTextToText.from_config(config).eval())
    else:
        settings = {"bos_token_id": None, "eos_token_id": None} | copy.deepcopy(recipe.settings)
        config = transformers.AutoConfig.for_model(recipe.model_type, **settings)
        model = randomised(transformers.AutoModelForCausalLM.from_config(config).eval())
    for name, buffer in model.named_buffers():
        if name.endswith(("e_score_correction_bias", "layer_scalar")):
            buffer.normal_(mean=float(name.endswith("scalar")), std=0.2)
        if name.endswith("tid2eid"):
            buffer.copy_(torch.rand(len(buffer), model.config.n_routed_experts).argsort()[:, : buffer.shape[1]])
    return model


def load_model(folder: Path, recipe: Recipe) -> Any:
    if "text_config" not in recipe.settings:
        return load(folder)
    return transformers.AutoModelForImageTextToText.from_pretrained(folder, experts_implementation="eager")


def add_draft_block(folder: Path, recipe: Recipe) -> None:
    tensors = load_file(folder / "model.safetensors")
    last = f"layers.{recipe.settings['num_hidden_layers'] - 1}."
    copies = {f"{recipe.draft_block}.{name.split(last)[1]}": tensors[name] for name in tensors if last in name}
    copies["mtp.fc.weight" if "mtp" in recipe.draft_block else f"{recipe.draft_block}.eh_proj.weight"] = torch.ones(
        2, 2
    )
    save_file({name: tensor.clone() for name, tensor in (tensors | copies).items()}, folder / "model.safetensors")


def transpose_experts(folder: Path) -> None:
    """Qwen3-VL is published with [experts, inputs, outputs], which the converter counts on."""
    tensors = load_file(folder / "model.safetensors")
    tensors = {name: (tensor.mT if ".experts." in name else tensor).contiguous() for name, tensor in tensors.items()}
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / "model.safetensors")


def store_as_deepseek_does(folder: Path, packer: Packer) -> None:
    """Give V4's tensors the names that the converter knows, and its experts four bits."""
    tensors = {}
    for saved, tensor in load_file(folder / "model.safetensors").items():
        name = saved.removeprefix("model.").replace("embed_tokens", "embed").replace("hc_head.hc_", "hc_head_")
        tensors[name.replace("attn.norm", "attn.kv_norm")] = tensor.clone()
        if ".experts." in name:
            blocks = torch.from_numpy(packer.pack(name, tensor.numpy())[name][0]).unflatten(1, (-1, 17))
            codes = torch.cat([blocks[..., 1:] & 15, blocks[..., 1:] >> 4], -1).flatten(1)
            tensors[name] = (codes[:, ::2] + 16 * codes[:, 1::2]).view(torch.int8)
            tensors[name.replace(".weight", ".scale")] = blocks[..., 0].contiguous().view(torch.float8_e8m0fnu)
    save_file(tensors, folder / "model.safetensors")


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
    conversion = importlib.import_module("conversion")
    if recipe.draft_block:
        add_draft_block(folder, recipe)
    if name == "qwen3vlmoe":
        transpose_experts(folder)
    if name == "deepseek4":
        store_as_deepseek_does(folder, packer)
    conversion.ModelBase.no_mtp = not recipe.draft_block
    settings = conversion.ModelBase.load_hparams(folder, False) | recipe.old_settings
    if name == "nemotron_h":
        # The converter takes any model with these keys for a mixture.
        del settings["num_experts_per_tok"], settings["n_routed_experts"], settings["layers_block_type"]
    converter = conversion.get_model_class(config["architectures"][0])(
        folder,
        gguf.LlamaFileType.ALL_F32,
        FIXTURES / f"{name}.gguf",
        eager=True,
        model_name=name,
        split_max_tensors=recipe.tensors_per_file,
        hparams=settings,
        **recipe.options,
    )
    # Mistral 3's converter leaves the work to another.
    converter = getattr(converter, "impl", converter)
    writer = converter.gguf_writer
    add_tensor, prepare_tensors = writer.add_tensor, converter.prepare_tensors

    def prepare_packed_tensors() -> None:
        tensors: Tensors = {}

        def keep(own: str, data: np.ndarray, raw_dtype: Any = None) -> None:
            if not isinstance(data, np.ndarray):
                # A table of n-grams comes in pieces.
                with tempfile.TemporaryFile() as pieces:
                    data.tofile(pieces)
                    pieces.seek(0)
                    data = np.fromfile(pieces, np.float32).reshape(data.shape)
            is_packed = data.dtype != np.float32
            tensors.update(
                {own: (data, raw_dtype.name if raw_dtype else "I32")} if is_packed else packer.pack(own, data)
            )

        writer.add_tensor = keep
        prepare_tensors()
        recipe.rearrange(tensors)
        for own, (data, kind) in tensors.items():
            add_tensor(own, np.ascontiguousarray(data), raw_dtype=gguf.GGMLQuantizationType[kind])

    def set_vocab() -> None:
        for key, value in recipe.more_keys.items():
            writer.kv_data[0].pop(key, None)
            if value is not None:
                writer.add_uint32(key, value)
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
        seed = sum(name.encode()) + recipe.draw
        torch.manual_seed(seed)
        model, packer = make_model(recipe), Packer(gguf, seed)
        draw_matrices(model, packer, recipe.types)
        with tempfile.TemporaryDirectory() as parent:
            folder = Path(parent) / name
            model.save_pretrained(folder)
            expected |= expected_outputs(load_model(folder, recipe), name)
            if name == "llama":
                expected |= write_adapter(load(folder))
            # The converter leaves each architecture's own names in a table that all share.
            with mock.patch.dict(gguf.TensorNameMap.block_mappings_cfg):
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
