"""Write what transformers makes of the settings that lie beside a tokenizer.json."""

import json
from typing import Any

from make_chat import load
from make_text import TOKENIZERS, write_rows

TEXT = "Hello Café 你好 <new> , it 's <x>the<y> [SEP] </s> <|endoftext|> the end ."
Files = dict[str, dict[str, Any]]


def token(content: str, **flags: bool) -> dict[str, Any]:
    usual = dict.fromkeys(("lstrip", "rstrip", "single_word", "normalized", "special"), False)
    return {"content": content} | usual | flags


def numbered(vocabulary: str, *added: dict[str, Any], **changed: Any) -> dict[str, Any]:
    """List a tokenizer's own added tokens, with `changed` flags on the last, and then further ones."""
    stored = json.loads((TOKENIZERS / f"{vocabulary}.json").read_text(encoding="utf-8"))
    tokens = {entry.pop("id"): entry for entry in stored["added_tokens"]}
    tokens[max(tokens)] |= changed
    first = max(len(stored["model"]["vocab"]), max(tokens) + 1)
    return {"added_tokens_decoder": tokens | dict(enumerate(added, first))}


def cases() -> dict[str, tuple[str, str, dict[str, Any], Files]]:
    """Whose tokenizer.json each has, its model type, its tokenizer_config.json and its other files."""
    general = {"tokenizer_class": "PreTrainedTokenizerFast"}
    llama = {"tokenizer_class": "LlamaTokenizerFast"}
    space = {"add_prefix_space": True}
    added = (token("<new>", lstrip=True), token("<x>", special=True))
    legacy = numbered("gpt2", *added)["added_tokens_decoder"]
    return {
        "bert keeps case": ("bert", "bert", {"do_lower_case": False}, {}),
        "bert lowers case by default": ("bert_cased", "distilbert", {}, {}),
        "bert keeps accents": ("bert", "bert", {"strip_accents": False}, {}),
        "bert strips accents alone": ("bert_cased", "bert", {"do_lower_case": False, "strip_accents": True}, {}),
        "bert joins ideographs": ("bert", "bert", {"tokenize_chinese_chars": False}, {}),
        "bert frames with other tokens": ("bert", "bert", {"cls_token": "[MASK]", "sep_token": "<y>"}, {}),
        "bert cleans up": ("bert", "bert", {"clean_up_tokenization_spaces": True}, {}),
        "the general class ignores case": ("bert", "bert", general | {"do_lower_case": False}, {}),
        "the general class ignores the space": ("gpt2", "llama", general | space, {}),
        "gpt2 adds a space": ("gpt2", "gpt2", space, {}),
        "gpt2 does not clean up": ("gpt2", "opt", {"clean_up_tokenization_spaces": True, "add_bos_token": True}, {}),
        "roberta adds a space": ("roberta", "roberta", space, {}),
        "gpt-neox adds a space": ("gpt_neox", "gpt_neox", space, {}),
        "qwen adds a space whatever its class": ("qwen", "qwen2", llama | space, {}),
        "codegen adds a space": ("gpt2", "codegen", {"tokenizer_class": "CodeGenTokenizer"} | space, {}),
        "llama adds no space": ("llama2", "llama", llama | {"add_prefix_space": False}, {}),
        "mistral ignores the space": ("mistral", "mistral", llama | {"add_prefix_space": False}, {}),
        "t5 cleans up": ("t5", "t5", {"clean_up_tokenization_spaces": True, "extra_ids": 0}, {}),
        "gpt2 has numbered tokens": ("gpt2", "gpt2", numbered("gpt2", *added), {}),
        "the general class has numbered tokens": ("llama3", "llama", general | numbered("llama3", *added), {}),
        "a numbered token strips": ("gpt2", "llama", general | numbered("gpt2", lstrip=True, rstrip=True), {}),
        "a numbered token is renamed": ("qwen", "qwen3", numbered("qwen", content="<new>"), {}),
        "the general class keeps the old name": ("qwen", "llama", general | numbered("qwen", content="<new>"), {}),
        "special tokens are added": ("gpt2", "gpt2", {"pad_token": "<y>", "additional_special_tokens": ["<x>"]}, {}),
        "special tokens are split": ("gpt2", "gpt2", {"split_special_tokens": True}, {}),
        "older files add tokens": (
            "gpt2",
            "gpt2",
            {},
            {
                "added_tokens.json": {entry["content"]: number for number, entry in legacy.items()},
                "special_tokens_map.json": {"pad_token": "<x>", "sep_token": "<y>"},
            },
        ),
    }


def main() -> None:
    rows = []
    for name, (vocabulary, model_type, settings, others) in cases().items():
        contents = {"config.json": {"model_type": model_type}, "tokenizer_config.json": settings} | others
        files = {file: json.dumps(content) for file, content in contents.items()}
        tokenizer = load(vocabulary, files)
        ids = tokenizer.encode(TEXT)
        outcome = {"text": TEXT, "ids": ids, "decoded": tokenizer.decode(ids, skip_special_tokens=True)}
        rows.append({"name": name, "vocabulary": vocabulary, "files": files} | outcome)
    write_rows(TOKENIZERS / "settings.json", rows)


if __name__ == "__main__":
    main()
