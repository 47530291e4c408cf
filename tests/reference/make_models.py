"""Write a tiny random model of each family, and what transformers computes with it, to tests/fixtures/models."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils import offload_state_dict
from safetensors.torch import save_file

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
VOCABULARY = 53
PROMPT_TOKENS = 11
NEW_TOKENS = 9
PADDING = 4

LLAMA_SIZES: dict[str, Any] = {
    "vocab_size": VOCABULARY,
    "hidden_size": 24,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-3,
}
GPT2_SIZES: dict[str, Any] = {"vocab_size": VOCABULARY, "n_embd": 16, "n_head": 2, "n_layer": 2, "n_positions": 64}

GEMMA_SIZES: dict[str, Any] = LLAMA_SIZES | {"head_dim": 8, "query_pre_attn_scalar": 20, "sliding_window": 5}

# Windows and rope limits are shorter than the prompt, or end during generation, so that they take effect.
CONFIGS: dict[str, tuple[str, dict[str, Any]]] = {
    "gpt2": (
        "gpt2",
        GPT2_SIZES | {"n_inner": 28, "layer_norm_epsilon": 1e-3, "scale_attn_by_inverse_layer_idx": True},
    ),
    "gpt2_untied": (
        "gpt2",
        GPT2_SIZES | {"activation_function": "relu", "scale_attn_weights": False, "tie_word_embeddings": False},
    ),
    "llama": (
        "llama",
        LLAMA_SIZES
        | {"attention_bias": True, "mlp_bias": True, "head_dim": 8, "hidden_act": "gelu", "rope_theta": 500.0},
    ),
    "llama_linear": (
        "llama",
        LLAMA_SIZES | {"num_key_value_heads": 4, "rope_parameters": {"rope_type": "linear", "factor": 2.5}},
    ),
    "llama_dynamic": (
        "llama",
        LLAMA_SIZES | {"max_position_embeddings": 14, "rope_parameters": {"rope_type": "dynamic", "factor": 4.0}},
    ),
    "llama3": (
        "llama",
        LLAMA_SIZES
        | {
            "head_dim": 16,
            "rope_parameters": {
                "rope_type": "llama3",
                "rope_theta": 200.0,
                "factor": 8.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                "original_max_position_embeddings": 32,
            },
        },
    ),
    "smollm2": (
        "llama",
        LLAMA_SIZES
        | {
            "hidden_size": 12,
            "intermediate_size": 8,
            "num_hidden_layers": 12,
            "num_attention_heads": 3,
            "num_key_value_heads": 1,
            "tie_word_embeddings": True,
            "rope_theta": 100000.0,
        },
    ),
    "mistral": ("mistral", LLAMA_SIZES | {"sliding_window": 5, "head_dim": 10}),
    "qwen2": (
        "qwen2",
        LLAMA_SIZES | {"use_sliding_window": True, "sliding_window": 14, "max_window_layers": 1},
    ),
    "qwen3": (
        "qwen3",
        LLAMA_SIZES | {"head_dim": 12, "attention_bias": True, "tie_word_embeddings": True, "rope_theta": 1e6},
    ),
    "llama_yarn": (
        "llama",
        LLAMA_SIZES
        | {
            "head_dim": 16,
            "rope_parameters": {
                "rope_type": "yarn",
                "rope_theta": 50.0,
                "factor": 4.0,
                "original_max_position_embeddings": 16,
                "beta_fast": 2.0,
                "beta_slow": 0.25,
            },
        },
    ),
    "opt": (
        "opt",
        {"vocab_size": VOCABULARY, "hidden_size": 16, "ffn_dim": 20, "num_attention_heads": 2, "num_hidden_layers": 2}
        | {"max_position_embeddings": 64, "activation_function": "gelu"},
    ),
    "opt_350m": (
        "opt",
        {"vocab_size": VOCABULARY, "hidden_size": 16, "ffn_dim": 20, "num_attention_heads": 2, "num_hidden_layers": 2}
        | {"max_position_embeddings": 64, "word_embed_proj_dim": 12, "do_layer_norm_before": False},
    ),
    "gpt_neox": (
        "gpt_neox",
        {"vocab_size": VOCABULARY, "hidden_size": 24, "intermediate_size": 20, "num_attention_heads": 2}
        | {"num_hidden_layers": 2, "max_position_embeddings": 64, "rotary_pct": 0.5, "layer_norm_eps": 1e-3},
    ),
    "gpt_neox_serial": (
        "gpt_neox",
        {"vocab_size": VOCABULARY, "hidden_size": 24, "intermediate_size": 20, "num_attention_heads": 3}
        | {"num_hidden_layers": 2, "use_parallel_residual": False, "attention_bias": False, "rotary_emb_base": 90},
    ),
    "gptj": ("gptj", GPT2_SIZES | {"rotary_dim": 4, "n_inner": 28, "layer_norm_epsilon": 1e-3}),
    "gemma2": ("gemma2", GEMMA_SIZES | {"attn_logit_softcapping": 1.5, "final_logit_softcapping": 4.0}),
    "gemma3": (
        "gemma3_text",
        GEMMA_SIZES
        | {
            "layer_types": ["sliding_attention", "full_attention"],
            "rope_parameters": {
                "sliding_attention": {"rope_type": "default", "rope_theta": 70.0},
                "full_attention": {"rope_type": "linear", "factor": 3.0, "rope_theta": 900.0},
            },
        },
    ),
    "phi3": ("phi3", LLAMA_SIZES | {"pad_token_id": None, "sliding_window": 7, "rope_theta": 300.0}),
    "phi3_long": (
        "phi3",
        LLAMA_SIZES
        | {
            "pad_token_id": None,
            "original_max_position_embeddings": 8,
            "rope_parameters": {"rope_type": "longrope", "short_factor": [1, 1.5, 2], "long_factor": [2, 5, 9]},
        },
    ),
    "mixtral": ("mixtral", LLAMA_SIZES | {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 6}),
    "qwen3_moe": (
        "qwen3_moe",
        LLAMA_SIZES
        | {"num_hidden_layers": 3, "mlp_only_layers": [1], "num_experts": 6, "num_experts_per_tok": 2}
        | {"moe_intermediate_size": 8, "norm_topk_prob": False, "head_dim": 8},
    ),
}
SHARDED = {"llama"}


def random_model(model_type: str, settings: dict[str, Any]) -> Any:
    config = transformers.AutoConfig.for_model(model_type, bos_token_id=None, eos_token_id=None, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    return randomised(model)


def randomised(model: Any) -> Any:
    # transformers starts biases at 0, norms at 1 and the rest so small that attention is nearly uniform.
    for name, parameter in model.named_parameters():
        is_norm = parameter.dim() == 1 and name.endswith("weight")
        parameter.normal_(mean=1.0 if is_norm else 0.0, std=0.3)
    return model


def load(folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    """Load a fresh copy for each result, since dynamic rope remembers the longest input so far."""
    # Its fused attention leaves out Gemma 2's cap on the scores.
    attention = "eager" if folder.name == "gemma2" else None
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, attn_implementation=attention, experts_implementation="eager"
    )


def expected_outputs(folder: Path) -> dict[str, torch.Tensor]:
    ids = torch.randint(VOCABULARY, (2, PROMPT_TOKENS))
    mask = torch.ones_like(ids)
    mask[1, :PADDING] = 0
    outputs = {"input_ids": ids, "attention_mask": mask}
    for name, dtype in (("logits", torch.float32), ("bfloat16", torch.bfloat16), ("float16", torch.float16)):
        outputs[name] = load(folder, dtype)(ids).logits.to(dtype)
    outputs["padded_logits"] = load(folder)(ids, attention_mask=mask).logits
    for prefix, attention_mask in (("", torch.ones_like(ids)), ("padded_", mask)):
        generated = load(folder).generate(
            ids,
            attention_mask=attention_mask,
            max_new_tokens=NEW_TOKENS,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        outputs[prefix + "sequences"] = generated.sequences
        outputs[prefix + "step_logits"] = torch.stack(generated.logits, dim=1)
    return {name: tensor.contiguous() for name, tensor in outputs.items()}


def write_model(name: str) -> None:
    torch.manual_seed(sum(name.encode()))
    folder = FIXTURES / "models" / name
    shutil.rmtree(folder, ignore_errors=True)
    model = random_model(*CONFIGS[name])
    model.save_pretrained(folder, max_shard_size="16KB" if name in SHARDED else "1GB")
    (folder / "generation_config.json").unlink()
    save_file(expected_outputs(folder), folder / "expected.safetensors")
    write_modules(model, folder)


def write_modules(model: Any, folder: Path) -> None:
    modules = [
        f"{path} {type(module).__name__} {sum(parameter.numel() for parameter in module.parameters())}\n"
        for path, module in model.named_modules()
    ]
    (folder / "modules.txt").write_text("".join(modules))


def write_offload_folder() -> None:
    folder = FIXTURES / "offload_folder"
    shutil.rmtree(folder, ignore_errors=True)
    values = torch.arange(6.0)
    tensors = {"layer.weight": values.view(2, 3), "half": values.bfloat16(), "scalar": torch.tensor(7)}
    offload_state_dict(folder, tensors)
    index = folder / "index.json"
    index.write_text(json.dumps(json.loads(index.read_text()), indent=2) + "\n")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    for model_name in CONFIGS:
        write_model(model_name)
    write_offload_folder()
