"""Write tiny random vision-language models to tests/fixtures/models, with what transformers computes on text.

Give the names of some to write only those.
"""

import sys
from pathlib import Path
from typing import Any

import make_models
import torch
import transformers
from make_models import CONFIGS as DECODERS
from make_models import FIXTURES, LLAMA_SIZES
from make_recent_models import CONFIGS as RECENT
from make_recent_models import YARN, randomised
from safetensors.torch import load_file, save_file

Settings = dict[str, Any]

TOWER: Settings = {"hidden_size": 8, "intermediate_size": 6, "patch_size": 2}
LAYERED: Settings = TOWER | {"num_hidden_layers": 1, "num_attention_heads": 2}
QWEN_TOWER: Settings = TOWER | {"depth": 1, "num_heads": 2, "out_hidden_size": 24, "num_position_embeddings": 4}
QWEN3_VL_TOWER: Settings = QWEN_TOWER | {"deepstack_visual_indexes": [0], "spatial_merge_size": 1}
QWEN3_VL: Settings = LLAMA_SIZES | {
    "head_dim": 12,
    "attention_bias": True,
    "rope_parameters": {"rope_type": "default", "rope_theta": 300.0, "mrope_section": [2, 2, 2]},
}
QWEN3_VL_EXPERTS: Settings = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 8}
MINISTRAL3: Settings = LLAMA_SIZES | {
    "head_dim": 8,
    "sliding_window": 7,
    "rope_parameters": YARN | {"original_max_position_embeddings": 6, "llama_4_scaling_beta": 0.4},
}
SCOUTS_ROPE: Settings = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 1.0}
GEMMA4_VISION: Settings = LAYERED | {"num_key_value_heads": 1, "head_dim": 4, "position_embedding_size": 3}
GEMMA4_AUDIO: Settings = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2, "output_proj_dims": 6}


def text(name: str, **changes: Any) -> Settings:
    model_type, settings = (DECODERS | RECENT)[name]
    return {"model_type": model_type} | settings | changes


# Where the two configs disagree on tying the head, the whole model's counts, but for Llama 4.
CONFIGS: dict[str, tuple[str, Settings]] = {
    "gemma3_vl": (
        "gemma3",
        {
            # The whole model leaves the cap out.
            "text_config": text("gemma3", final_logit_softcapping=2.0, tie_word_embeddings=False),
            "vision_config": LAYERED | {"image_size": 4},
            "mm_tokens_per_image": 4,
        },
    ),
    "mistral3": (
        "mistral3",
        {"text_config": text("mistral"), "vision_config": LAYERED | {"image_size": 4}}
        | {"tie_word_embeddings": False, "multimodal_projector_bias": True, "vision_feature_layer": [0, 1]},
    ),
    "ministral3_vl": (
        "mistral3",
        {"text_config": {"model_type": "ministral3"} | MINISTRAL3, "vision_config": LAYERED | {"image_size": 4}},
    ),
    "qwen3_vl": ("qwen3_vl", {"text_config": QWEN3_VL, "vision_config": QWEN3_VL_TOWER, "tie_word_embeddings": True}),
    "qwen3_vl_moe": (
        "qwen3_vl_moe",
        {
            "text_config": QWEN3_VL | QWEN3_VL_EXPERTS | {"mlp_only_layers": [0], "norm_topk_prob": False},
            "vision_config": QWEN3_VL_TOWER,
        },
    ),
    "qwen3_5_vl": ("qwen3_5", {"text_config": text("qwen3_5"), "vision_config": QWEN_TOWER}),
    "qwen3_5_moe_vl": ("qwen3_5_moe", {"text_config": text("qwen3_5_moe"), "vision_config": QWEN_TOWER}),
    "gemma4_vl": (
        "gemma4",
        {
            "text_config": text("gemma4_small", final_logit_softcapping=4.0, use_bidirectional_attention="vision")
            | {"pad_token_id": 0},
            "vision_config": GEMMA4_VISION | {"standardize": True},
            "audio_config": GEMMA4_AUDIO | {"subsampling_conv_channels": [4, 2]},
        },
    ),
    "kimi_k25": (
        "kimi_k25",
        {"text_config": text("deepseek_v3"), "vision_config": LAYERED | {"pos_emb_height": 2, "pos_emb_width": 3}}
        | {"projection_hidden_size": 8, "tie_word_embeddings": False},
    ),
    "llama4_vl": (
        "llama4",
        {
            "text_config": text("llama4", tie_word_embeddings=True, rope_parameters=SCOUTS_ROPE),
            "vision_config": LAYERED
            | {"image_size": 4, "vision_output_dim": 5, "projector_input_dim": 7, "projector_output_dim": 5},
        },
    ),
}
# The ids of pictures' and sounds' tokens lie outside the tiny vocabulary, unless a model's default is inside.
OUTSIDE = {"mistral3": {"image_token_index": 100}}


def random_model(model_type: str, settings: Settings) -> Any:
    without_ends = settings["text_config"] | {"bos_token_id": None, "eos_token_id": None}
    settings = settings | OUTSIDE.get(model_type, {}) | {"text_config": without_ends}
    config = transformers.AutoConfig.for_model(model_type, **settings)
    return randomised(transformers.AutoModelForImageTextToText.from_config(config).eval())


def load(folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    return transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype, experts_implementation="eager")


def store_as_published(folder: Path) -> None:
    """Undo what saving does otherwise today, and check that transformers still computes the same."""
    tensors = {}
    for name, tensor in load_file(folder / "model.safetensors").items():
        is_upright = name.endswith("experts.gate_up_proj") and tensor.shape[2] == LLAMA_SIZES["hidden_size"]
        is_upright |= name.endswith("experts.down_proj") and tensor.shape[1] == LLAMA_SIZES["hidden_size"]
        if folder.name == "qwen3_vl_moe" and is_upright:
            tensors[name] = tensor.transpose(1, 2).contiguous()
        elif folder.name == "gemma3_vl" and ".vision_model." not in name:
            tensors[name.replace("vision_tower.", "vision_tower.vision_model.")] = tensor
        elif folder.name == "kimi_k25":
            tensors[name.replace("model.blocks.", "model.layers.").replace("model.mm_", "mm_")] = tensor
        else:
            tensors[name] = tensor
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    expected = load_file(folder / "expected.safetensors")
    assert load(folder)(expected["input_ids"]).logits.equal(expected["logits"])


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    make_models.CONFIGS = CONFIGS
    make_models.random_model = random_model
    make_models.load = load
    for model_name in sys.argv[1:] or CONFIGS:
        make_models.write_model(model_name)
        store_as_published(FIXTURES / "models" / model_name)
