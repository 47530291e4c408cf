"""Write tiny tokenizers in each family's arrangement, and what the tokenizers library makes of varied text.

Also record what it and transformers give for two real models, which the tests download.
"""

import json
import random
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
REAL_MODELS = {"openai-community/gpt2": "gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct": "smollm2"}

FRAGMENTS = [
    *("Hello", "world", "the", "layers", "lane", "offloading", "memory", "I'm", "they'll", "DON'T", "x_1"),
    *("7", "42", "12345", "3.14", "²", "٣٤", "!", "?!", "...", "(a+b)", '"', "\\", "$", "—"),
    *(" ", " ", " ", " ", "  ", "    ", "\n", "\n\n", "\r\n", "\t", "\u00a0", "\u3000", "\u180e", "\u0085", "\x00"),
    *("caf\u00e9", "cafe\u0301", "\ufb01", "Привет", "你好", "한국어", "مرحبا", "नमस्ते", "▁", "\ufffd"),
    *("🙂", "👩\u200d👩\u200d👧", "🇳🇱"),
    *("<s>", "</s>", "<|endoftext|>", "<|im_start|>", "<tool>", "<mask>", "<pad>", "word"),
]


def split_regex(digits: str) -> Regex:
    """Llama 3 and Qwen split words alike but for digits."""
    contraction = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
    return Regex(
        rf"{contraction}|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


def sample_texts(seed: int, count: int) -> list[str]:
    generator = random.Random(seed)
    return ["".join(generator.choices(FRAGMENTS, k=generator.randint(1, 9))) for _ in range(count)]


def byte_level(pre_tokenizer: Any, **model_options: Any) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(**model_options))
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=380, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(sample_texts(0, 2000), trainer)
    tokenizer.add_special_tokens(["<s>", "<|endoftext|>", "<|im_start|>"])
    return tokenizer


def byte_fallback(normalizer: Any, pre_tokenizer: Any) -> Tokenizer:
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    ascii_texts = [text for text in sample_texts(0, 4000) if text.isascii() and "<" not in text]
    trained.train_from_iterator(ascii_texts, trainers.BpeTrainer(vocab_size=150, show_progress=False))
    learned = json.loads(trained.to_str())["model"]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *learned["vocab"]]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    merges = [(left, right) for left, right in learned["merges"]]

    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer


def tiny_tokenizers() -> dict[str, Tokenizer]:
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytes_only = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)

    def split_then_bytes(digits: str) -> Any:
        return pre_tokenizers.Sequence([pre_tokenizers.Split(split_regex(digits), "isolated"), bytes_only])

    llama3 = byte_level(split_then_bytes(r"\p{N}{1,3}"), ignore_merges=True)
    begin = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", llama3.token_to_id("<s>"))])
    llama3.post_processor = processors.Sequence([processors.ByteLevel(), begin])

    qwen = byte_level(split_then_bytes(r"\p{N}"))
    qwen.normalizer = normalizers.NFC()
    qwen.add_tokens([AddedToken("<tool>", normalized=False)])

    added = byte_level(pre_tokenizers.ByteLevel(add_prefix_space=True))
    added.normalizer = normalizers.NFKC()
    added.add_tokens(
        [AddedToken("<mask>", lstrip=True), AddedToken("<pad>", rstrip=True), AddedToken("word", single_word=True)]
    )
    return {
        "gpt2": byte_level(words),
        "smollm2": byte_level(pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), words])),
        "llama3": llama3,
        "qwen": qwen,
        "added_tokens": added,
        "llama2": byte_fallback(normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]), None),
        "mistral": byte_fallback(None, pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
    }


def cases(tokenizer: Tokenizer) -> list[dict[str, Any]]:
    """Encode texts, and decode both those ids and shuffled ones, which break characters apart."""
    generator = random.Random(2)
    rows = []
    for text in ["", *sample_texts(1, 120)]:
        ids = tokenizer.encode(text).ids
        shuffled = generator.sample(ids, min(len(ids), 6))
        rows.append(
            {
                "text": text,
                "ids": ids,
                "decoded": tokenizer.decode(ids),
                "shuffled": shuffled,
                "shuffled_decoded": tokenizer.decode(shuffled),
            }
        )
    return rows


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows]
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def smollm2_generations() -> list[dict[str, Any]]:
    model_id = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(model_id, dtype=torch.float32)
    tokenizer = Tokenizer.from_pretrained(model_id)
    rows = []
    for prompt in (
        "Gravity is",
        "def fibonacci(n):\n",
        "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n",
    ):
        ids = torch.tensor([tokenizer.encode(prompt).ids])
        output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=32, do_sample=False)
        rows.append({"prompt": prompt, "max_new_tokens": 32, "token_ids": output[0].tolist()})
    return rows


def main() -> None:
    for name, tokenizer in tiny_tokenizers().items():
        write_rows(FIXTURES / "tokenizers" / f"{name}.cases.json", cases(tokenizer))
        tokenizer.save(str(FIXTURES / "tokenizers" / f"{name}.json"), pretty=False)
    for model_id, name in REAL_MODELS.items():
        write_rows(FIXTURES / "hub" / f"{name}.cases.json", cases(Tokenizer.from_pretrained(model_id)))
    write_rows(FIXTURES / "hub" / "smollm2.generations.json", smollm2_generations())


if __name__ == "__main__":
    main()
