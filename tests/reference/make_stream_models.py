"""Write tiny random models with several residual streams to tests/fixtures/models, as make_models.py does.

Give the names of some to write only those.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import make_models
import make_recent_models
import torch
import transformers
from make_models import FIXTURES, VOCABULARY
from make_recent_models import DELTA_NET, GROUPED, LONG_LOGITS, LONG_TOKENS, SHARED_EXPERT, SIZES, YARN
from safetensors.torch import load_file, save_file

Settings = dict[str, Any]

STREAMS: Settings = {"hidden_size": 12, "hc_mult": 3, "hc_sinkhorn_iters": 3, "hc_eps": 1e-2, "swiglu_limit": 1.5}
# With few heads, many groups would tie at a score of 0.
INDEX_HEADS = 24

# In the older keys, which the published configs have.
DEEPSEEK_V4: Settings = (
    {key: value for key, value in SIZES.items() if key != "intermediate_size"}
    | STREAMS
    | {"num_hidden_layers": 3, "compress_ratios": [0, 4, 128, 0], "compress_rate_csa": 2, "compress_rate_hca": 3}
    | {"num_key_value_heads": 1, "head_dim": 8, "qk_rope_head_dim": 4, "q_lora_rank": 6, "sliding_window": 4}
    | {"o_groups": 2, "o_lora_rank": 5, "index_n_heads": INDEX_HEADS, "index_head_dim": 6, "index_topk": 2}
    | {"n_routed_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 6, "num_hash_layers": 1}
    | {"routed_scaling_factor": 1.25, "mlp_bias": True, "rope_theta": 300.0, "compress_rope_theta": 70.0}
    | {"rope_scaling": {key: value for key, value in YARN.items() if key != "rope_theta"}}
)
QWEN4: Settings = (
    DELTA_NET
    | SHARED_EXPERT
    | {"hidden_size": 12, "hc_count": 3, "hc_lowrank": 5, "output_gate_type": "sigmoid", "norm_topk_prob": False}
    | {"indexer_n_heads": INDEX_HEADS, "indexer_kv_heads": 1, "indexer_head_dim": 6}
    | {"indexer_budget": 6, "indexer_compress_ratio": 3}
    | {"ple_layer_ids": [1, 3], "ple_embed_dim": 12, "ple_conv_kernel_size": 3, "ngram_size": 4, "heads_per_ngram": 2}
    | {"ngram_vocab_size_base": 10, "make_ngram_vocab_size_divisible_by": 8, "split_ngram_parts": 5}
    | {"seed": 77, "eos_token_id": [22, 9]}
)
GLM5: Settings = (
    SIZES
    | STREAMS
    | GROUPED
    | {"num_hidden_layers": 4, "mlp_layer_types": ["dense", "sparse", "dense", "dense"], "intermediate_size": 10}
    | {"layer_types": ["linear_attention", "full_attention", "full_attention", "linear_attention"]}
    | {"indexer_types": ["full", "full", "shared", "full"], "attention_bias": True, "num_key_value_heads": 4}
    | {"q_lora_rank": 6, "kv_lora_rank": 8, "qk_nope_head_dim": 6, "v_head_dim": 5}
    | {"index_n_heads": INDEX_HEADS, "index_head_dim": 6, "index_topk": 6, "index_kpool": 3}
    | {"linear_head_dim": 6, "linear_num_heads": 2, "linear_conv_kernel_dim": 3, "linear_lower_bound": -0.5}
)
GLM5_TOWER: Settings = {"depth": 1, "hidden_size": 4, "intermediate_size": 4, "num_heads": 1, "patch_size": 2}

CONFIGS: dict[str, tuple[str, Settings]] = {
    "deepseek_v4": ("deepseek_v4", DEEPSEEK_V4),
    "qwen4_exp": ("qwen4_exp_text", QWEN4),
    # transformers has a head for it only beside its tower.
    "glm5_next": (
        "glm5_next",
        {"text_config": GLM5, "vision_config": GLM5_TOWER | {"out_hidden_size": 4, "projection_intermediate_size": 4}},
    ),
}
# What transformers saves otherwise than DeepSeek has published it.
PUBLISHED_NAMES = {r"^model\.": "", "embed_tokens": "embed", r"hc_head\.hc_": "hc_head_", r"attn\.norm": "attn.kv_norm"}


def auto_class(model_type: str) -> Any:
    return transformers.AutoModelForImageTextToText if model_type == "glm5_next" else transformers.AutoModelForCausalLM


def random_model(model_type: str, settings: Settings) -> Any:
    # transformers changes the settings that it is given.
    own = json.loads(json.dumps({"bos_token_id": None, "eos_token_id": None} | settings))
    config = transformers.AutoConfig.for_model(model_type, **own)
    model = make_recent_models.randomised(auto_class(model_type).from_config(config).eval())
    for name, tensor in model.state_dict().items():
        if name.endswith("tid2eid"):
            tensor.copy_(torch.rand(VOCABULARY, config.n_routed_experts).topk(tensor.shape[1]).indices)
    return model


def load(folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    model = auto_class(folder.name).from_pretrained(folder, dtype=dtype, experts_implementation="eager")
    # In float16 it keeps the compressors' matrices in float32, and then fails to multiply by them.
    for path, module in model.named_modules():
        if ".compressor." in path and isinstance(module, torch.nn.Linear):
            module.to(dtype)
    return model


def store_as_published(folder: Path) -> None:
    tensors = load_file(folder / "model.safetensors")
    for saved, published in PUBLISHED_NAMES.items():
        tensors = {re.sub(saved, published, name): tensor for name, tensor in tensors.items()}
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    config = {"architectures": ["DeepseekV4ForCausalLM"], "model_type": "deepseek_v4", "eos_token_id": None}
    (folder / "config.json").write_text(json.dumps(config | DEEPSEEK_V4, indent=2, sort_keys=True) + "\n")
    expected = load_file(folder / "expected.safetensors")
    assert load(folder)(expected["input_ids"]).logits.equal(expected["logits"])


def add_long_batch(folder: Path) -> None:
    """Padding before a sequence and inside one leaves their groups of tokens out of step."""
    expected = load_file(folder / "expected.safetensors")
    ends = torch.tensor(QWEN4["eos_token_id"])
    for name in ("sequences", "padded_sequences") if folder.name == "qwen4_exp" else ():
        assert not torch.isin(expected[name][:, make_models.PROMPT_TOKENS :], ends).any(), "It ends too soon."
    ids = torch.randint(VOCABULARY, (2, LONG_TOKENS))
    ids[:, -LONG_LOGITS] = ends[0]
    mask = torch.ones_like(ids)
    mask[0, :7] = 0
    mask[1, -LONG_LOGITS - 7 : -LONG_LOGITS - 2] = 0
    logits = load(folder)(ids, attention_mask=mask).logits[:, -LONG_LOGITS:].contiguous()
    batch = {"long_batch": ids, "long_mask": mask.bool(), "long_batch_logits": logits}
    save_file(expected | batch, folder / "expected.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    make_models.CONFIGS = CONFIGS
    make_models.random_model = random_model
    make_models.load = load
    for model_name in sys.argv[1:] or CONFIGS:
        make_recent_models.write_model(model_name)
        if model_name == "deepseek_v4":
            store_as_published(FIXTURES / "models" / model_name)
        add_long_batch(FIXTURES / "models" / model_name)
