"""Find the keys of config.json that move transformers' output, and write them to tests/fixtures/config_keys.json.

The keys are those that a family's config class declares or pops, and those that any code looks up on the config
while a tiny model loads and runs. Each is changed in turn. The weights are a function of their names, which
ConfigKeysTest shares, so a case is just the change and a few sums of the output. Give the types of some families
to do only those again.
"""

import dataclasses
import inspect
import json
import math
import re
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from make_models import FIXTURES, GEMMA_SIZES, GPT2_SIZES, LLAMA_SIZES
from make_recent_models import CONFIGS as RECENT
from make_stream_models import DEEPSEEK_V4, GLM5, QWEN4
from make_task_models import BERT, DISTILBERT, LABELS, T5, TEXT, WHISPER
from make_wrappers import MINISTRAL3
from transformers.activations import ACT2CLS

Settings = dict[str, Any]

PLAIN: Settings = {"vocab_size": 53, "hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
WINDOW: Settings = {"sliding_window": 5}
QWEN: Settings = LLAMA_SIZES | WINDOW | {"use_sliding_window": True, "max_window_layers": 1, "head_dim": 8}
MIXTURE: Settings = {"num_local_experts": 4, "num_experts_per_tok": 2}
VIT: Settings = BERT | {"image_size": 12, "patch_size": 4}
NO_PADDING: Settings = {"pad_token_id": None}

# Each family's own class comes first, and is tried with every key. Its other heads are tried with HEAD_KEYS.
FAMILIES: dict[str, tuple[Settings, list[str]]] = {
    "llama": (LLAMA_SIZES, ["LlamaForCausalLM"]),
    "mistral": (LLAMA_SIZES | WINDOW | {"head_dim": 6}, ["MistralForCausalLM"]),
    "ministral3": (MINISTRAL3, ["Ministral3ForCausalLM"]),
    "qwen2": (QWEN, ["Qwen2ForCausalLM"]),
    "qwen3": (QWEN, ["Qwen3ForCausalLM"]),
    "phi3": (LLAMA_SIZES | NO_PADDING | {"hidden_size": 32}, ["Phi3ForCausalLM"]),
    "mixtral": (LLAMA_SIZES | MIXTURE, ["MixtralForCausalLM"]),
    "qwen3_moe": (QWEN | MIXTURE | {"moe_intermediate_size": 8}, ["Qwen3MoeForCausalLM"]),
    "gemma2": (GEMMA_SIZES | {"attn_logit_softcapping": 1.5}, ["Gemma2ForCausalLM"]),
    "gemma3_text": (
        GEMMA_SIZES | {"sliding_window_pattern": 2},
        ["Gemma3ForCausalLM", "Gemma3TextForSequenceClassification", "Gemma3TextModel"],
    ),
    "gpt2": (GPT2_SIZES, ["GPT2LMHeadModel", "GPT2ForSequenceClassification", "GPT2Model"]),
    "gptj": (GPT2_SIZES | {"rotary_dim": 4}, ["GPTJForCausalLM"]),
    "gpt_neox": (PLAIN | {"intermediate_size": 20, "rotary_pct": 0.5}, ["GPTNeoXForCausalLM"]),
    "opt": (PLAIN | {"ffn_dim": 20, "max_position_embeddings": 64}, ["OPTForCausalLM"]),
    "bert": (BERT | TEXT, ["BertForMaskedLM", "BertForSequenceClassification", "BertModel"]),
    "roberta": (BERT | TEXT, ["RobertaForMaskedLM", "RobertaForSequenceClassification", "RobertaModel"]),
    "distilbert": (DISTILBERT, ["DistilBertForMaskedLM", "DistilBertForSequenceClassification", "DistilBertModel"]),
    "vit": (VIT | LABELS, ["ViTForImageClassification", "ViTModel"]),
    "t5": (T5, ["T5ForConditionalGeneration", "T5EncoderModel"]),
    "whisper": (WHISPER, ["WhisperForConditionalGeneration"]),
}
# These take their settings from the fixture of that name.
RECENT_CLASSES = {
    "smollm3": "SmolLM3",
    "minimax_m2": "MiniMaxM2",
    "qwen3_next": "Qwen3Next",
    "qwen3_5": "Qwen3_5",
    "qwen3_5_moe": "Qwen3_5Moe",
    "gpt_oss": "GptOss",
    "gemma4": "Gemma4",
    "deepseek_v3": "DeepseekV3",
    "glm4_moe": "Glm4Moe",
    "glm4_moe_lite": "Glm4MoeLite",
    "deepseek_v32": "DeepseekV32",
    "glm_moe_dsa": "GlmMoeDsa",
    "nemotron_h": "NemotronH",
    "llama4": "Llama4",
}
for fixture, stem in RECENT_CLASSES.items():
    headless = stem + ("TextModel" if RECENT[fixture][0].endswith("_text") else "Model")
    FAMILIES[RECENT[fixture][0]] = (RECENT[fixture][1], [stem + "ForCausalLM", headless])
# transformers' grouped product takes only rows that are a multiple of 16 bytes, and no token may end the run.
STREAMED: Settings = {"moe_intermediate_size": 8, "eos_token_id": 1000}
FAMILIES |= {
    "deepseek_v4": (DEEPSEEK_V4 | STREAMED, ["DeepseekV4ForCausalLM", "DeepseekV4Model"]),
    "qwen4_exp_text": (QWEN4 | STREAMED, ["Qwen4ExpForCausalLM", "Qwen4ExpTextModel"]),
    "glm5_next_text": (GLM5 | STREAMED, ["Glm5NextTextModel"]),
}
HEAD_KEYS = {"pad_token_id", "num_labels", "tie_word_embeddings", "is_causal"}
# Saving a config derives other keys from these, so they are tried once more on the config as transformers saves it.
OLDER_KEYS = {
    *("rope_theta", "rope_scaling", "rope_local_base_freq", "original_max_position_embeddings"),
    *("partial_rotary_factor", "rotary_pct", "rotary_emb_base", "feed_forward_proj", "tie_word_embeddings"),
    *("sliding_window", "use_sliding_window", "max_window_layers", "sliding_window_pattern", "attention_chunk_size"),
    "num_labels",
}

TOKENS = [7, 19, 3, 41, 28, 11, 50, 33, 9, 22, 15]
ROPES: list[Settings] = [
    {"rope_type": "linear", "factor": 3.0},
    {"type": "dynamic", "factor": 2.0, "rope_theta": 40.0},
    {"rope_type": "default", "rope_theta": 40.0, "partial_rotary_factor": 0.5},
    {"rope_type": "proportional", "partial_rotary_factor": 0.5},
    {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16, "truncate": False},
    {"rope_type": "yarn", "factor": 4.0, "mscale": 2.0, "mscale_all_dim": 0.5},
]
ROPES_BY_LAYER: list[Settings] = [
    {"full_attention": {"rope_type": "default", "rope_theta": 40.0}},
    {"sliding_attention": {"rope_type": "linear", "factor": 3.0}},
]
# What to try for keys whose present value does not suggest another.
VALUES: dict[str, list[Any]] = {
    "attention_chunk_size": [4],
    "attn_implementation": ["eager"],
    "attn_logit_softcapping": [0.5, None],
    "chunk_size_feed_forward": [1],
    "compress_rates": [{"compressed_sparse_attention": 3, "heavily_compressed_attention": 2}],
    "compress_ratios": [[4, 0, 4], [0, 0, 0], None],
    "dense_act_fn": ["silu"],
    "experts_implementation": ["eager"],
    "feed_forward_proj": ["gated-gelu", "gated-silu", "gelu"],
    "final_logit_softcapping": [0.5, None],
    "fusion_config": [{}],
    "head_dim": [12],
    "id2label": [{"0": "a", "1": "b", "2": "c", "3": "d"}],
    "hybrid_override_pattern": ["EM*"],
    "index_topk_pattern": ["FSF"],
    "is_causal": [False, True],
    "kv_sharing_modes": [[None, "reuse"]],
    "label2id": [{"a": 0, "b": 1}],
    "layer_types": [
        ["full_attention"] * 2,
        ["sliding_attention"] * 2,
        ["full_attention", "sliding_attention"],
        ["sliding_attention", "full_attention"],
    ],
    "linear_attn_config": [{"head_dim": 4, "num_heads": 3, "short_conv_kernel_size": 2, "gate_lower_bound": None}],
    "linear_lower_bound": [-2.0, None],
    "max_window_layers": [0],
    "mlp_only_layers": [[0]],
    "moe_layers": [[0]],
    "num_kv_shared_layers": [1],
    "num_labels": [1, 5],
    "original_max_position_embeddings": [8],
    "output_gate_type": ["silu", None],
    "pad_token_id": [TOKENS[-1]],
    "partial_rotary_factor": [0.5],
    "per_layer_config": [{"1": {"sliding_window": 3}}, {"1": {"intermediate_size": 12}}],
    "ple_layer_ids": [[3], None],
    "problem_type": ["regression"],
    "rope_local_base_freq": [40.0],
    "rope_parameters": ROPES + ROPES_BY_LAYER,
    "rope_scaling": ROPES[:2],
    "rope_theta": [40.0],
    "rotary_emb_base": [40.0],
    "scoring_func": ["sigmoid", "relu"],
    "sliding_window": [3, None],
    "sliding_window_pattern": [1],
    "time_step_limit": [[0.5, 0.8]],
    "use_bidirectional_attention": [True, "all", "vision"],
}
# These choose the class, the files or the precision, or rule decoding. Other suites test them.
ELSEWHERE = {
    *("architectures", "auto_map", "model_type", "dtype", "torch_dtype", "quantization_config"),
    *("transformers_version", "transformers_weights", "name_or_path", "return_dict"),
    *transformers.GenerationConfig().to_dict(),
} - {"pad_token_id"}


def pattern(name: str, shape: Any) -> torch.Tensor:
    """Give numbers from -0.5 to 0.5 that depend only on the name and the shape."""
    index = torch.arange(math.prod(shape)) + zlib.crc32(name.encode()) % 10007
    return ((index * index * 31 + index * 17) % 10007 / 10007 - 0.5).view(shape)


def parts_of_expert(name: str, model_type: str) -> list[str]:
    """Give what Layerlane calls the parts of one expert's share of a tensor."""
    if name.endswith("_bias"):
        return [name.removesuffix("_bias") + ".bias"]
    if name == "gate_up_proj" and model_type not in {"gpt_oss", "llama4_text"}:
        return ["gate_proj.weight", "up_proj.weight"]
    return [name + ".weight"]


def shards_of(module: str, config: Any) -> int:
    """Give how many modules Layerlane makes of this one's weight, or 0 if it has it whole."""
    if module.endswith(".ngram_embedding"):
        return int(config.split_ngram_parts)
    return 3 if module.endswith(".self_attn.conv1d") else 0


def fill(model: Any) -> None:
    stored = model.state_dict()
    buffers = [(name, buffer) for name, buffer in model.named_buffers() if name in stored]
    for name, parameter in [*model.named_parameters(), *buffers]:
        holder, _, last = name.rpartition(".")
        if holder.endswith(".experts"):
            parts = parts_of_expert(last, model.config.model_type)
            for expert, matrix in enumerate(parameter):
                for part, rows in zip(parts, matrix.chunk(len(parts)), strict=True):
                    rows.copy_(pattern(f"{holder}.{expert}.{part}", rows.shape))
        elif not parameter.is_floating_point():
            # A table of each token's experts. The constants of n-grams' hashes stay as the config makes them.
            if parameter.dim() == 2:
                tokens, chosen = parameter.shape
                parameter.copy_((torch.arange(tokens)[:, None] + torch.arange(chosen)) % (chosen + 1))
        elif shards := shards_of(holder, model.config):
            for shard, rows in enumerate(parameter.chunk(shards)):
                rows.copy_(pattern(f"{holder}.shard_{shard}.weight", rows.shape))
        else:
            parameter.copy_(pattern(name, parameter.shape) + (parameter.dim() == 1 and last == "weight"))


def output_of(model: Any) -> torch.Tensor:
    """Run one pass, and for a model that generates, one more step from its cache."""
    config, ids = model.config, torch.tensor([TOKENS])
    if model.main_input_name == "pixel_values":
        shape = (1, config.num_channels, config.image_size, config.image_size)
        return model(pattern("source", shape), return_dict=True)[0]
    if not model.can_generate() or "MaskedLM" in type(model).__name__:
        return model(ids, return_dict=True)[0]
    key, rest = "input_ids", {}
    if model.main_input_name == "input_features":
        shape = (1, config.num_mel_bins, 2 * config.max_source_positions)
        key, rest = "decoder_input_ids", {"input_features": pattern("source", shape)}
    elif config.model_type == "t5":
        key, rest = "decoder_input_ids", {"input_ids": ids}
    first = model(**{key: ids}, **rest, use_cache=True, return_dict=True)
    chosen = first.logits[:, -1:].argmax(-1)
    second = model(**{key: chosen}, **rest, cache=first.cache, use_cache=True, return_dict=True)
    return torch.cat([first.logits[:, -1:], second.logits], 1)


def sums_of(output: torch.Tensor) -> list[float]:
    values = output.flatten().double()
    weighed = [values @ pattern(f"sum{row}", values.shape).double() for row in range(3)]
    return [round(float(total) / math.sqrt(len(values)), 5) for total in weighed]


def build(settings: Settings, folder: Path) -> Any:
    (folder / "config.json").write_text(json.dumps(settings))
    config = transformers.AutoConfig.from_pretrained(folder)
    # Its fused attention leaves out Gemma 2's cap on the scores.
    if config.model_type == "gemma2":
        config._attn_implementation = "eager"
    name = settings["architectures"][0]
    if config.model_type == "ministral":
        name = name.replace("Mistral", "Ministral")
    model = getattr(transformers, name)(config).eval()
    fill(model)
    return model


def answer(settings: Settings, folder: Path) -> list[float] | None:
    """Give None if transformers cannot run it."""
    try:
        sums = sums_of(output_of(build(settings, folder)))
    except Exception:
        return None
    return sums if all(map(math.isfinite, sums)) else None


def keys_in_use(settings: Settings, folder: Path) -> tuple[set[str], Any]:
    """Give the keys that transformers may act on, and the config with its defaults filled in."""
    model = build(settings, folder)
    kind = type(model.config)
    model.save_pretrained(folder)
    keys = {field.name for field in dataclasses.fields(kind)} | set(kind.attribute_map) | set(settings)
    for source in (kind, transformers.PreTrainedConfig.__post_init__):
        keys |= set(re.findall(r'kwargs\.(?:pop|get)\(\s*"(\w+)"', inspect.getsource(source)))
    if "rope_parameters" in keys:
        keys |= {"rope_theta", "rope_scaling", "partial_rotary_factor", "original_max_position_embeddings"}
    look_up = kind.__getattribute__

    def watched(config: Any, key: str) -> Any:
        if not key.startswith("_") and not hasattr(kind, key):
            keys.add(key)
        return look_up(config, key)

    kind.__getattribute__ = watched
    try:
        output_of(type(model).from_pretrained(folder))
    finally:
        kind.__getattribute__ = look_up
    return keys - ELSEWHERE, model.config


def present_value(config: Any, key: str) -> Any:
    """A setting that differs between layers cannot be read as an attribute."""
    return vars(config)[key] if key in vars(config) else getattr(config, key, None)


def other_values(key: str, present: Any) -> list[Any]:
    if key.endswith(("_types", "_type", "_layers")) and isinstance(present, list) and len(set(present)) > 1:
        rotated = present[1:] + present[:1]
        return [rotated, *(value for value in VALUES.get(key, []) if value != rotated)]
    if key in VALUES:
        return VALUES[key]
    if isinstance(present, bool):
        return [not present]
    if isinstance(present, int):
        return [2 * present or 1]
    if isinstance(present, float):
        return [present / 2 if present >= 0.01 else 0.1]
    if isinstance(present, str) and present in ACT2CLS:
        return ["tanh"]
    return [True, 8] if present is None else []


def differs(a: list[float], b: list[float]) -> bool:
    return max(abs(x - y) for x, y in zip(a, b, strict=True)) > 3e-5


def describe(settings: Settings, keys: set[str], config: Any, folder: Path) -> Settings:
    """Try each key. Those that never move the output are kept as one case, as far as they can be set together."""
    plain = sums_of(output_of(build(settings, folder)))
    moving, harmless = [], {}
    for key in sorted(keys):
        values = other_values(key, present_value(config, key))
        if key == "hidden_act" and config.model_type == "llama":
            values = sorted(ACT2CLS)
        tried = [(value, answer(settings | {key: value}, folder)) for value in values]
        ran = [(value, sums) for value, sums in tried if sums is not None]
        if any(differs(sums, plain) for _, sums in ran):
            moving += [[key, value, sums] for value, sums in ran]
        elif ran and len(ran) == len(tried):
            together = answer(settings | harmless | {key: ran[0][0]}, folder)
            if together is not None and not differs(together, plain):
                harmless[key] = ran[0][0]
            else:
                moving.append([key, *ran[0]])
        else:
            moving += [[key, value, sums] for value, sums in ran]
    return {"config": settings, "sums": plain, "harmless": harmless, "changes": moving}


def describe_family(model_type: str, folder: Path) -> Iterator[Settings]:
    sizes, classes = FAMILIES[model_type]
    stem = classes[0].removesuffix("ForCausalLM")
    others = classes[1:] or ([] if stem == classes[0] else [stem + "ForSequenceClassification", stem + "Model"])
    settings = json.loads(json.dumps({"model_type": model_type, "architectures": classes[:1]} | sizes))
    keys, config = keys_in_use(settings, folder)
    saved = json.loads((folder / "config.json").read_text())
    yield {"name": classes[0]} | describe(settings, keys, config, folder)
    yield {"name": f"{classes[0]} as saved"} | describe(saved, keys & OLDER_KEYS, config, folder)
    for name in others:
        yield {"name": name} | describe(settings | {"architectures": [name]}, HEAD_KEYS, config, folder)


def main() -> None:
    file = FIXTURES / "config_keys.json"
    wanted = sys.argv[1:] or list(FAMILIES)
    models = [model for model in json.loads(file.read_text()) if model["config"]["model_type"] not in wanted]
    with tempfile.TemporaryDirectory() as folder:
        for model_type in wanted:
            for model in describe_family(model_type, Path(folder)):
                models.append(model)
                moving = {key for key, _, sums in model["changes"] if differs(sums, model["sums"])}
                print(model["name"], "acts on", *sorted(moving), flush=True)
            file.write_text("[\n" + ",\n".join(json.dumps(model, separators=(",", ":")) for model in models) + "\n]\n")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    main()
