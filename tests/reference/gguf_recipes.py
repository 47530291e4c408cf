"""The tiny models that make_gguf_models.py writes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from make_models import VOCABULARY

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
SMALL = ("Q4_0", "IQ4_NL", "Q5_0", "MXFP4", "Q4_1")
# Several value heads share each key head, and the attention layer comes early.
DELTA_NET = LLAMA | {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16, "linear_conv_kernel_dim": 3}
DELTA_NET |= {"linear_num_key_heads": 2, "linear_key_head_dim": 4, "linear_num_value_heads": 4}
DELTA_NET |= {"linear_value_head_dim": 8, "layer_types": ["linear_attention", "full_attention"]}
DELTA_NET |= {"rope_parameters": {"rope_type": "default", "rope_theta": 80.0, "partial_rotary_factor": 0.5}}
SHARED_EXPERT = QWEN_EXPERTS | {"shared_expert_intermediate_size": 64}
GEMMA4 = GEMMA | {"global_head_dim": 32, "pad_token_id": None, "hidden_size_per_layer_input": 0}
GEMMA4 |= {"layer_types": ["sliding_attention", "full_attention"], "num_key_value_heads": 2}
GEMMA4["rope_parameters"] = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 70.0},
    "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.375, "rope_theta": 300.0},
}
GROUPED = {"n_routed_experts": 4, "num_experts_per_tok": 2, "n_group": 2, "topk_group": 1}
GROUPED |= {"moe_intermediate_size": 32, "routed_scaling_factor": 1.5}
LATENT = LLAMA | GROUPED | {"num_attention_heads": 2, "first_k_dense_replace": 1, "num_nextn_predict_layers": 0}
LATENT |= {"q_lora_rank": 32, "kv_lora_rank": 32, "qk_rope_head_dim": 8, "qk_nope_head_dim": 32, "v_head_dim": 16}
INDEXER = {"index_n_heads": 8, "index_head_dim": 16, "index_topk": 6}
DEEPSEEK4 = {key: value for key, value in LLAMA.items() if key != "intermediate_size"} | INDEXER
DEEPSEEK4 |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 32, "qk_rope_head_dim": 8}
DEEPSEEK4 |= {"q_lora_rank": 32, "o_groups": 2, "o_lora_rank": 16, "sliding_window": 5, "index_topk": 2, "hc_mult": 2}
DEEPSEEK4 |= {"n_routed_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "swiglu_limit": 1.5}
DEEPSEEK4 |= {"compress_ratios": [0, 4], "num_hash_layers": 1, "num_nextn_predict_layers": 0, "hc_sinkhorn_iters": 3}
DEEPSEEK4_GGUF = DEEPSEEK4 | {"num_hidden_layers": 3, "compress_ratios": [0, 4, 128, 0], "head_dim": 16}
DEEPSEEK4_GGUF |= {"rope_theta": 300.0, "compress_rope_theta": 70.0, "routed_scaling_factor": 1.25, "hc_eps": 1e-2}
DEEPSEEK4_GGUF |= {"rope_scaling": {key: value for key, value in YARN.items() if key != "rope_theta"}}
FLASH_NEXT = DELTA_NET | SHARED_EXPERT | {"hc_count": 2, "hc_lowrank": 32, "output_gate_type": "sigmoid"}
FLASH_NEXT |= {"indexer_n_heads": 8, "indexer_kv_heads": 1, "indexer_head_dim": 8, "indexer_budget": 6}
FLASH_NEXT |= {"indexer_compress_ratio": 3, "ple_layer_ids": [1], "ple_embed_dim": 64, "ple_conv_kernel_size": 3}
FLASH_NEXT |= {"ngram_size": 3, "heads_per_ngram": 1, "ngram_vocab_size_base": 10, "seed": 77, "eos_token_id": 26}
FLASH_NEXT |= {"make_ngram_vocab_size_divisible_by": 14, "split_ngram_parts": 2}
GLM5 = LATENT | INDEXER | {"qk_rope_head_dim": 0, "index_kpool": 3, "pad_token_id": None, "swiglu_limit": 1.5}
GLM5 |= {
    "hc_mult": 2,
    "hc_sinkhorn_iters": 3,
    "hc_eps": 1e-2,
    "mla_use_nope": True,
    "mlp_layer_types": ["dense", "sparse"],
}
GLM5 |= {"layer_types": ["linear_attention", "full_attention"]}
GLM5["linear_attn_config"] = {"num_heads": 2, "head_dim": 16, "short_conv_kernel_size": 3, "gate_lower_bound": -0.5}
GLM_TOWER = {"depth": 1, "hidden_size": 4, "intermediate_size": 4, "num_heads": 1, "patch_size": 2}
GLM_TOWER |= {"out_hidden_size": 4, "projection_intermediate_size": 4}
MAMBA = {key: value for key, value in LLAMA.items() if key not in ("num_hidden_layers", "rms_norm_eps")}
MAMBA |= {"head_dim": 8, "mamba_num_heads": 4, "mamba_head_dim": 16, "n_groups": 2, "ssm_state_size": 4}
MAMBA |= {"conv_kernel": 3, "chunk_size": 4, "layer_norm_epsilon": 1e-3, "pad_token_id": None}
SECTIONS = {"rope_type": "default", "rope_theta": 90.0, "mrope_section": [2, 1, 1], "mrope_interleaved": True}
QWEN_VL = ONE_LAYER | {"head_dim": 8, "rope_parameters": SECTIONS}
QWEN_TOWER = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 32}
QWEN_TOWER |= {"num_position_embeddings": 4, "patch_size": 2, "deepstack_visual_indexes": [0]}
PIXTRAL = {"model_type": "pixtral", "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
PIXTRAL |= {"num_attention_heads": 1, "head_dim": 8, "image_size": 8, "patch_size": 2}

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


def join_expansions(tensors: Tensors) -> None:
    """Keep kv_b_proj in one piece, as the first GGUFs of DeepSeek V3 do."""
    import gguf

    for name in [name for name in tensors if "attn_k_b" in name]:
        pieces = (tensors.pop(name), tensors.pop(name.replace("_k_b", "_v_b")))
        keys, values = (gguf.dequantize(data, gguf.GGMLQuantizationType[kind]) for data, kind in pieces)
        whole = np.concatenate([keys.swapaxes(1, 2), values], axis=1)
        tensors[name.replace("_k_b", "_kv_b")] = (whole.reshape(-1, whole.shape[-1]).astype(np.float16), "F16")


@dataclass
class Recipe:
    """A model, and how its file departs from the converter's."""

    model_type: str
    settings: dict[str, Any]
    # The matrices take these in turn, starting with the embedding.
    types: tuple[str, ...] = MIXED
    # What transformers no longer writes and the converter still reads.
    old_settings: dict[str, Any] = field(default_factory=dict)
    # None takes a key out.
    more_keys: dict[str, int | None] = field(default_factory=dict)
    rearrange: Callable[[Tensors], None] = lambda _: None
    tensors_per_file: int = 0
    # The converter's own options.
    options: dict[str, bool] = field(default_factory=dict)
    # Where the checkpoint has a block for drafting tokens, which is a copy of the last layer.
    draft_block: str = ""
    # Added to the seed. With some weights, transformers' own float32 is further from its float64 than the tests allow.
    draw: int = 0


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
    "qwen35": Recipe("qwen3_5_text", DELTA_NET | {"tie_word_embeddings": True}, ("Q4_0",), draft_block="mtp.layers.0"),
    "qwen35moe": Recipe("qwen3_5_moe_text", DELTA_NET | SHARED_EXPERT, SMALL),
    "qwen3next": Recipe("qwen3_next", DELTA_NET | SHARED_EXPERT, ("Q4_0",), options={"fuse_qkv": True}, draw=1),
    "gpt_oss": Recipe(
        "gpt_oss",
        LLAMA | EXPERTS | {"head_dim": 8, "sliding_window": 5, "rope_parameters": YARN | {"truncate": False}},
        ("Q8_0", "Q5_0", "Q4_0", "Q4_0", "Q4_0", "MXFP4", "MXFP4"),
    ),
    "gemma4_moe": Recipe(
        "gemma4_text",
        GEMMA4
        | {"attention_k_eq_v": True, "num_global_key_value_heads": 1, "final_logit_softcapping": 4.0}
        | {"enable_moe_block": True, "num_experts": 3, "top_k_experts": 2, "moe_intermediate_size": 32},
        SMALL,
    ),
    "gemma4_sharing": Recipe(
        "gemma4_text",
        GEMMA4
        | {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2}
        | {"num_kv_shared_layers": 2, "use_double_wide_mlp": True, "num_key_value_heads": 1}
        | {"hidden_size_per_layer_input": 8, "vocab_size_per_layer_input": VOCABULARY},
        SMALL,
    ),
    "deepseek2": Recipe(
        "deepseek_v3",
        LATENT | {"rope_parameters": YARN | {"mscale": 0.8, "mscale_all_dim": 0.8, "beta_fast": 2.0}},
        SMALL,
        {"scoring_func": "sigmoid"},
    ),
    "deepseek2_early": Recipe(
        "deepseek_v3",
        LATENT | {"num_hidden_layers": 1, "first_k_dense_replace": 0, "q_lora_rank": None},
        SMALL,
        more_keys={
            f"deepseek2.attention.{key}": value
            for key, value in (
                ("head_count_kv", 2),
                ("key_length", 40),
                ("value_length", 16),
                ("key_length_mla", None),
                ("value_length_mla", None),
            )
        },
        rearrange=join_expansions,
    ),
    "deepseek2_glm": Recipe("glm4_moe_lite", LATENT | {"n_group": 1, "norm_topk_prob": False}, SMALL),
    "deepseek32": Recipe("deepseek_v32", LATENT | INDEXER, SMALL, {"scoring_func": "sigmoid"}),
    "glm_dsa": Recipe("glm_moe_dsa", LATENT | INDEXER | {"indexer_types": ["full", "shared"]}, SMALL),
    "deepseek4": Recipe(
        "deepseek_v4", DEEPSEEK4_GGUF, ("MXFP4",), DEEPSEEK4_GGUF | {"rope_parameters": YARN | {"rope_theta": 300.0}}
    ),
    "qwen4exp": Recipe("qwen4_exp_text", FLASH_NEXT, ("Q4_0",), {"layer_types": DELTA_NET["layer_types"]}),
    "glm5_next": Recipe("glm5_next", {"text_config": GLM5, "vision_config": GLM_TOWER}, SMALL),
    "glm4moe": Recipe(
        "glm4_moe",
        LLAMA | GROUPED | {"head_dim": 8, "attention_bias": True, "use_qk_norm": True},
        SMALL,
        {"num_nextn_predict_layers": 1},
        draft_block="model.layers.2",
    ),
    "minimax": Recipe(
        "minimax_m2",
        ONE_LAYER | EXPERTS | {"head_dim": 8, "partial_rotary_factor": 0.5, "rope_theta": 90.0},
        SMALL,
        {"rotary_dim": 4, "scoring_func": "sigmoid"},
    ),
    "smollm3": Recipe("smollm3", LLAMA | {"no_rope_layers": [0, 1], "pad_token_id": None, "rope_theta": 90.0}, SMALL),
    "llama4": Recipe(
        "llama4_text",
        LLAMA
        | {"num_local_experts": 3, "head_dim": 8, "intermediate_size_mlp": 64, "interleave_moe_layer_step": 2}
        | {"no_rope_layers": [1, 0], "rope_parameters": LLAMA3_ROPE},
        SMALL,
    ),
    "nemotron_h": Recipe(
        "nemotron_h",
        MAMBA | {"hybrid_override_pattern": "M*-"},
        SMALL,
        {"hybrid_override_pattern": "M*-", "num_hidden_layers": 3},
    ),
    "nemotron_h_moe": Recipe(
        "nemotron_h",
        MAMBA
        | GROUPED
        | {"hybrid_override_pattern": "ME*", "moe_latent_size": 32, "moe_shared_expert_intermediate_size": 64},
        SMALL,
    ),
    "qwen3vl": Recipe("qwen3_vl", {"text_config": QWEN_VL, "vision_config": QWEN_TOWER}, SMALL),
    "qwen3vlmoe": Recipe("qwen3_vl_moe", {"text_config": QWEN_VL | QWEN_EXPERTS, "vision_config": QWEN_TOWER}, SMALL),
    "mistral3": Recipe(
        "mistral3",
        {"text_config": ONE_LAYER | {"model_type": "mistral", "sliding_window": None}, "vision_config": PIXTRAL},
        SMALL,
    ),
    "ministral3": Recipe(
        "ministral3",
        ONE_LAYER
        | {"head_dim": 8, "pad_token_id": None, "max_position_embeddings": 32}
        | {
            "rope_parameters": YARN
            | {"original_max_position_embeddings": 8, "mscale": 1.0, "mscale_all_dim": 0.5, "llama_4_scaling_beta": 0.4}
        },
        SMALL,
    ),
}
