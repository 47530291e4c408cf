"""Write LoRA adapters for the tiny models, and what peft computes with each, to tests/fixtures/adapters."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import save_file

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
TOKENS = 7


@dataclass
class Case:
    base: str
    lora: dict[str, Any]
    # The class that the adapter is trained on, and its keywords, if they are not the base's own.
    model_class: str = ""
    keywords: dict[str, Any] = field(default_factory=dict)
    vocabulary: int = 0
    is_pickled: bool = False
    # Changes made to adapter_config.json after training.
    edits: dict[str, Any] = field(default_factory=dict)


ATTENTION = ["q_proj", "v_proj"]
CASES = {
    "plain": Case("llama", {"target_modules": ATTENTION}),
    "patterns": Case(
        "llama",
        {
            "target_modules": r".*\.(k_proj|o_proj|down_proj)",
            "exclude_modules": ["layers.0.self_attn.o_proj"],
            "rank_pattern": {"down_proj": 4, r"^model\.layers\.1\.self_attn\.k_proj": 1},
            "alpha_pattern": {"layers.1.mlp.down_proj": 1, "proj": 99, "down_proj": 9},
            "use_rslora": True,
        },
    ),
    "one_layer": Case("llama", {"target_modules": ATTENTION}, edits={"layers_to_transform": 1}),
    "biases": Case("llama", {"target_modules": ["o_proj", "up_proj"], "bias": "all", "lora_bias": True}),
    "new_biases": Case("mistral", {"target_modules": ATTENTION, "lora_bias": True}),
    "pickled": Case("mistral", {"target_modules": "all-linear"}, is_pickled=True),
    "conv1d": Case(
        "gpt2",
        {
            "target_modules": ["c_attn", "c_proj"],
            "fan_in_fan_out": True,
            "bias": "lora_only",
            "layers_to_transform": [0],
            "layers_pattern": "h",
        },
    ),
    "tied_tables": Case("gemma3", {"target_modules": ["embed_tokens", "lm_head", "up_proj"]}),
    "own_head": Case("gemma3", {"target_modules": ATTENTION, "modules_to_save": ["lm_head", "norm"]}),
    "own_table": Case("bert", {"target_modules": ["query"], "modules_to_save": ["word_embeddings"]}),
    "more_tokens": Case("llama", {"target_modules": [*ATTENTION, "embed_tokens", "lm_head"]}, vocabulary=57),
    "experts": Case("mixtral", {"target_modules": ATTENTION}),
    "t5": Case("t5", {"target_modules": ["q", "v", "wo", "lm_head"], "task_type": "SEQ_2_SEQ_LM"}),
    "classifier": Case(
        "roberta",
        {"target_modules": ["query", "value"], "task_type": "SEQ_CLS"},
        "RobertaForSequenceClassification",
        {"num_labels": 3},
    ),
    "reward": Case(
        "gemma3",
        {"target_modules": ATTENTION, "task_type": "SEQ_CLS"},
        "Gemma3TextForSequenceClassification",
        {"num_labels": 1},
    ),
}


def load_base(case: Case) -> transformers.PreTrainedModel:
    folder = FIXTURES / "models" / case.base
    name = case.model_class or json.loads((folder / "config.json").read_text())["architectures"][0]
    model = getattr(transformers, name).from_pretrained(folder, attn_implementation="eager", **case.keywords)
    if case.vocabulary:
        model.resize_token_embeddings(case.vocabulary, mean_resizing=False)
    return model


def logits_of(model: torch.nn.Module, input_ids: torch.Tensor) -> torch.Tensor:
    start = {"decoder_input_ids": torch.zeros(1, 1, dtype=torch.long)} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        return model.eval()(input_ids=input_ids, **start).logits.contiguous()


def write_case(folder: Path, case: Case) -> None:
    torch.manual_seed(0)
    model = peft.get_peft_model(load_base(case), peft.LoraConfig(r=2, lora_alpha=3, **case.lora))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.add_(0.2 * torch.randn_like(parameter))
    model.save_pretrained(folder, safe_serialization=not case.is_pickled)
    (folder / "README.md").unlink()

    file = folder / "adapter_config.json"
    config = json.loads(file.read_text()) | case.edits | {"base_model_name_or_path": case.base}
    config = {key: sorted(value) if isinstance(value, list) else value for key, value in config.items()}
    file.write_text(json.dumps(config, indent=1) + "\n")

    input_ids = torch.randint(3, 50, (1, TOKENS))
    if case.vocabulary:
        input_ids[0, 2] = case.vocabulary - 1
    logits = logits_of(peft.PeftModel.from_pretrained(load_base(case), folder), input_ids)
    assert (logits - logits_of(load_base(case), input_ids)).abs().max() > 0.05, f"{folder.name} changes too little"
    save_file({"input_ids": input_ids, "logits": logits}, folder / "expected.safetensors")


def main() -> None:
    shutil.rmtree(FIXTURES / "adapters", ignore_errors=True)
    for name, case in CASES.items():
        write_case(FIXTURES / "adapters" / name, case)


if __name__ == "__main__":
    main()
