"""Write a tiny random encoder or encoder-decoder of each family, with inputs and transformers' outputs."""

import shutil
from typing import Any

import torch
import transformers
from make_models import FIXTURES, NEW_TOKENS, PADDING, PROMPT_TOKENS, VOCABULARY, randomised, write_modules
from safetensors.torch import save_file

LABELS = {"id2label": {0: "sad", 1: "calm", 2: "glad"}}
BERT: dict[str, Any] = {
    "hidden_size": 24,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "layer_norm_eps": 1e-3,
}
TEXT: dict[str, Any] = {"vocab_size": VOCABULARY, "max_position_embeddings": 40}
DISTILBERT: dict[str, Any] = TEXT | {"dim": 24, "hidden_dim": 20, "n_layers": 2, "n_heads": 4}
T5: dict[str, Any] = {
    "vocab_size": VOCABULARY,
    "d_model": 16,
    "d_kv": 6,
    "d_ff": 20,
    "num_layers": 2,
    "num_heads": 3,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 7,
    "decoder_start_token_id": 0,
    "eos_token_id": None,
}
WHISPER: dict[str, Any] = {
    "vocab_size": VOCABULARY,
    "num_mel_bins": 10,
    "d_model": 16,
    "encoder_layers": 2,
    "encoder_attention_heads": 2,
    "encoder_ffn_dim": 20,
    "decoder_layers": 3,
    "decoder_attention_heads": 4,
    "decoder_ffn_dim": 12,
    "max_source_positions": 50,
    "max_target_positions": 48,
    "decoder_start_token_id": 46,
    "pad_token_id": 45,
    "bos_token_id": 45,
    "eos_token_id": 45,
}
WHISPER_RULES: dict[str, Any] = {
    "decoder_start_token_id": 46,
    "pad_token_id": 45,
    "eos_token_id": 45,
    "is_multilingual": True,
    "lang_to_id": {"<|en|>": 47, "<|de|>": 48, "<|fr|>": 49},
    "task_to_id": {"translate": 50, "transcribe": 51},
    "no_timestamps_token_id": 52,
    "forced_decoder_ids": [[1, None], [2, 51]],
    "suppress_tokens": list(range(30, 53)),
    "begin_suppress_tokens": list(range(20)),
}

MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "bert": ("BertForMaskedLM", BERT | TEXT | {"type_vocab_size": 3, "hidden_act": "gelu_new"}),
    "bert_classifier": ("BertForSequenceClassification", BERT | TEXT | LABELS),
    "roberta": ("RobertaForMaskedLM", BERT | TEXT | {"pad_token_id": 2}),
    "roberta_classifier": ("RobertaForSequenceClassification", BERT | TEXT | LABELS | {"hidden_act": "relu"}),
    "distilbert": ("DistilBertForMaskedLM", DISTILBERT | {"activation": "relu"}),
    "distilbert_classifier": ("DistilBertForSequenceClassification", DISTILBERT | LABELS),
    "vit": ("ViTForImageClassification", BERT | LABELS | {"image_size": 12, "patch_size": 4, "qkv_bias": False}),
    "t5": ("T5ForConditionalGeneration", T5 | {"num_layers": 3, "num_decoder_layers": 2}),
    "flan_t5": ("T5ForConditionalGeneration", T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "whisper": ("WhisperForConditionalGeneration", WHISPER),
}


def inputs_for(model: Any) -> dict[str, torch.Tensor]:
    config = model.config
    if model.main_input_name == "pixel_values":
        return {"pixel_values": torch.randn(2, 3, config.image_size, config.image_size)}
    if model.main_input_name == "input_features":
        return {"input_features": 3 * torch.randn(2, config.num_mel_bins, 2 * config.max_source_positions)}
    ids = torch.randint(3, VOCABULARY, (2, PROMPT_TOKENS))
    ids[1, -PADDING:] = config.pad_token_id
    inputs = {"input_ids": ids, "attention_mask": (ids != config.pad_token_id).long()}
    if hasattr(config, "type_vocab_size"):
        inputs["token_type_ids"] = torch.randint(config.type_vocab_size, ids.shape)
    return inputs


def expected_outputs(model: Any, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    if not model.config.is_encoder_decoder:
        return {"logits": model(**inputs).logits}
    sequences = model.generate(**inputs, max_new_tokens=NEW_TOKENS, return_dict_in_generate=True).sequences
    return {"sequences": sequences, "logits": model(**inputs, decoder_input_ids=sequences[:, :-1]).logits}


def write_model(name: str) -> None:
    torch.manual_seed(sum(name.encode()))
    folder = FIXTURES / "models" / name
    shutil.rmtree(folder, ignore_errors=True)
    class_name, settings = MODELS[name]
    model_class = getattr(transformers, class_name)
    model = randomised(model_class(model_class.config_class(**settings)).eval())
    if name == "whisper":
        model.generation_config = transformers.GenerationConfig(**WHISPER_RULES)
    model.save_pretrained(folder)
    model = model_class.from_pretrained(folder)
    inputs = inputs_for(model)
    save_file(inputs, folder / "inputs.safetensors")
    outputs = expected_outputs(model, inputs)
    save_file({key: tensor.contiguous() for key, tensor in outputs.items()}, folder / "expected.safetensors")
    write_modules(model, folder)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    for model_name in MODELS:
        write_model(model_name)
