"""Write tiny random hybrids and large mixtures to tests/fixtures/models, as make_models.py does for the others.

Give the names of some to write only those.
"""

import sys
from typing import Any

import make_models
import torch
import transformers
from make_models import FIXTURES, LLAMA_SIZES, VOCABULARY
from safetensors.torch import load_file, save_file

Settings = dict[str, Any]

# Longer than the blocks in which transformers and Layerlane take a recurrent layer's tokens.
LONG_TOKENS = 150
LONG_LOGITS = 6

SIZES: Settings = LLAMA_SIZES | {"max_position_embeddings": 160, "pad_token_id": None}
EXPERTS: Settings = {"num_experts_per_tok": 2, "moe_intermediate_size": 8}
DELTA_NET: Settings = SIZES | {
    "head_dim": 8,
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_conv_kernel_dim": 3,
    "linear_key_head_dim": 6,
    "linear_value_head_dim": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "rope_parameters": {"rope_type": "default", "rope_theta": 300.0, "partial_rotary_factor": 0.5},
}
SHARED_EXPERT: Settings = EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 10}
GROUPED: Settings = EXPERTS | {"n_routed_experts": 6, "n_group": 3, "topk_group": 2, "routed_scaling_factor": 1.5}
LATENT: Settings = (
    SIZES
    | GROUPED
    | {"num_key_value_heads": 4, "first_k_dense_replace": 1, "q_lora_rank": 10, "kv_lora_rank": 12}
    | {"qk_nope_head_dim": 6, "qk_rope_head_dim": 4, "v_head_dim": 5}
)
# With few heads, many keys would tie at a score of 0.
INDEXED: Settings = LATENT | {"index_topk": 5, "index_head_dim": 6, "index_n_heads": 24}
YARN: Settings = {"rope_type": "yarn", "rope_theta": 50.0, "factor": 10.0, "original_max_position_embeddings": 16}
GEMMA: Settings = SIZES | {
    "head_dim": 6,
    "global_head_dim": 12,
    "sliding_window": 5,
    "rope_parameters": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 70.0},
        "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.5, "rope_theta": 200.0},
    },
}
GEMMA_MIXTURE: Settings = {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 8}
NEMOTRON: Settings = (
    {key: value for key, value in SIZES.items() if key not in {"num_hidden_layers", "rms_norm_eps"}}
    | GROUPED
    | {"head_dim": 8, "ssm_state_size": 5, "mamba_num_heads": 4, "mamba_head_dim": 3, "n_groups": 2, "chunk_size": 8}
    | {"conv_kernel": 3, "moe_shared_expert_intermediate_size": 10, "layer_norm_epsilon": 1e-3}
)
LLAMA4: Settings = SIZES | {
    "head_dim": 8,
    "intermediate_size": 8,
    "intermediate_size_mlp": 20,
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
    "interleave_moe_layer_step": 2,
    "no_rope_layer_interval": 2,
    "attention_chunk_size": 6,
    "floor_scale": 4,
    "attn_scale": 0.5,
}

CONFIGS: dict[str, tuple[str, Settings]] = {
    "smollm3": ("smollm3", SIZES | {"no_rope_layer_interval": 2, "use_sliding_window": True, "sliding_window": 6}),
    "minimax_m2": (
        "minimax_m2",
        SIZES
        | {"head_dim": 8, "rotary_dim": 4, "intermediate_size": 8, "num_local_experts": 4, "num_experts_per_tok": 2},
    ),
    "qwen3_next": ("qwen3_next", DELTA_NET | SHARED_EXPERT | {"mlp_only_layers": [1], "norm_topk_prob": False}),
    "qwen3_5": (
        "qwen3_5_text",
        DELTA_NET | {"linear_value_head_dim": 16, "linear_num_value_heads": 2, "attention_bias": True},
    ),
    "qwen3_5_moe": ("qwen3_5_moe_text", DELTA_NET | SHARED_EXPERT),
    "gpt_oss": (
        "gpt_oss",
        SIZES
        | {"head_dim": 8, "intermediate_size": 12, "num_local_experts": 4, "num_experts_per_tok": 2}
        | {
            "sliding_window": 5,
            "swiglu_limit": 1.5,
            "swiglu_alpha": 1.2,
            "rope_parameters": YARN | {"truncate": False},
        },
    ),
    "gemma4": (
        "gemma4_text",
        GEMMA
        | GEMMA_MIXTURE
        | {"hidden_size_per_layer_input": 0, "attention_k_eq_v": True, "num_global_key_value_heads": 1}
        | {"layer_types": ["sliding_attention", "full_attention"], "final_logit_softcapping": 4.0},
    ),
    "gemma4_small": (
        "gemma4_text",
        GEMMA
        | {"hidden_size_per_layer_input": 4, "vocab_size_per_layer_input": VOCABULARY, "intermediate_size": 8}
        | {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2}
        | {"num_kv_shared_layers": 2, "use_double_wide_mlp": True},
    ),
    "deepseek_v3": (
        "deepseek_v3",
        LATENT | {"n_shared_experts": 2, "rope_parameters": YARN | {"mscale": 1.0, "mscale_all_dim": 0.7}},
    ),
    "glm4_moe": (
        "glm4_moe",
        SIZES | GROUPED | {"head_dim": 8, "use_qk_norm": True, "attention_bias": True, "norm_topk_prob": False},
    ),
    "glm4_moe_lite": (
        "glm4_moe_lite",
        LATENT | {"q_lora_rank": None, "rope_interleave": False, "n_group": 1, "topk_group": 1, "attention_bias": True},
    ),
    "deepseek_v32": ("deepseek_v32", INDEXED),
    "glm_moe_dsa": (
        "glm_moe_dsa",
        INDEXED | {"num_hidden_layers": 3, "first_k_dense_replace": 2, "indexer_types": ["full", "full", "shared"]},
    ),
    "nemotron_h": ("nemotron_h", NEMOTRON | {"hybrid_override_pattern": "M-*EM"}),
    "nemotron_h_latent": (
        "nemotron_h",
        NEMOTRON | {"hybrid_override_pattern": "*EM", "moe_latent_size": 8, "use_bias": True, "mlp_bias": True},
    ),
    "llama4": ("llama4_text", LLAMA4),
}

randomised_parameters = make_models.randomised


def randomised(model: Any) -> Any:
    """Also fill the buffers that checkpoints hold, and let recurrent layers remember for long."""
    for name, tensor in randomised_parameters(model).state_dict().items():
        if name.endswith("e_score_correction_bias"):
            tensor.normal_(std=0.2)
        elif name.endswith(("layer_scalar", "scale")):
            tensor.uniform_(0.7, 1.3)
        elif name.endswith("A_log"):
            tensor.uniform_(-5, 0)
        elif (
            "linear_num_key_heads" in vars(model.config) and name.endswith("norm.weight") and "linear_attn" not in name
        ):
            tensor -= 1  # These norms add the 1 themselves.
    return model


def write_model(name: str) -> None:
    make_models.write_model(name)
    folder = FIXTURES / "models" / name
    expected = load_file(folder / "expected.safetensors")
    ids = torch.randint(VOCABULARY, (1, LONG_TOKENS))
    logits = make_models.load(folder)(ids).logits[:, -LONG_LOGITS:].contiguous()
    save_file(expected | {"long_ids": ids, "long_logits": logits}, folder / "expected.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    make_models.CONFIGS |= CONFIGS
    make_models.randomised = randomised
    for model_name in sys.argv[1:] or CONFIGS:
        write_model(model_name)
