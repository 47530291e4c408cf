"""Write tiny tokenizers in each family's arrangement, and what the tokenizers library makes of varied text.

Also record what it and transformers give for real models, whose files the tests download.
"""

import io
import json
import random
import zlib
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
TOKENIZERS = FIXTURES / "tokenizers"
REAL_MODELS = {
    "openai-community/gpt2": "gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "smollm2",
    "google-bert/bert-base-uncased": "bert",
    "FacebookAI/roberta-base": "roberta",
    "google/flan-t5-small": "flan_t5",
    "openai/whisper-tiny": "whisper",
}
WITHOUT_TOKENIZER_JSON = {"distilbert/distilbert-base-uncased-finetuned-sst-2-english": "distilbert"}

# What the tiny tokenizers are trained on.
FRAGMENTS = [
    *("Hello", "world", "the", "layers", "lane", "offloading", "memory", "I'm", "they'll", "DON'T", "x_1"),
    *("7", "42", "12345", "3.14", "²", "٣٤", "!", "?!", "...", "(a+b)", '"', "\\", "$", "—"),
    *(" ", " ", " ", " ", "  ", "    ", "\n", "\n\n", "\r\n", "\t", "\u00a0", "\u3000", "\u180e", "\u0085", "\x00"),
    *("caf\u00e9", "cafe\u0301", "\ufb01", "Привет", "你好", "한국어", "مرحبا", "नमस्ते", "▁", "\ufffd"),
    *("🙂", "👩\u200d👩\u200d👧", "🇳🇱"),
    *("<s>", "</s>", "<|endoftext|>", "<|im_start|>", "<tool>", "<mask>", "<pad>", "word"),
]
FURTHER_FRAGMENTS = [
    *("The quick brown fox", "unaffable", "it's", "we've", "do not", "isn't", " ' ", "##ing", "a,b.", "e-mail@x.org"),
    *("İstanbul", "ΟΔΟΣ", "Straße", "ǅ", "Tiếng Việt", "Ångström", "ﬃ", "Ⅷ", "½", "™", "ｆｕｌｌ", "ｶﾞｷﾞ", "㍿", "ﷺ"),
    *("こんにちは", "カタカナ", "𠮷野家", "\u1112\u1161\u11ab", "สวัสดี", "שָׁלוֹם", "தமிழ்", "বাংলা", "ქართული", "ሰላም"),
    *("\u0301", "a\u0323\u0307", "a\u0307\u0323", "Z\u0351\u036b\u0343", "\u00aa\u0301", "\u20dd", "\ufe0f"),
    *("👍🏽", "❤️", "1️⃣", "🏳️\u200d🌈", "🫠", "𝔘𝔫𝔦", "«»", "¿", "。", "…", "€", "^`|~", "\ue000", "\U0010ffff"),
    *(" ", " ", " ", " ", "   ", " " * 30, " \n ", "\r", "\x0b", "\x0c", "\x1f", "\x7f", "\u00ad", "\u200b"),
    *("\u2009", "\u2028", "\u202f", "\ufeff", "\u202e", "<0x41>", "▁▁", "Ġ", "<unk>", "[CLS]", "[SEP]", "[MASK]"),
    *("[UNK]", "[mask]", "<extra_id_0>", "<extra_id_12>", "<|im_end|>", "<|end|>", "<|en|>", "<|1.20|>", "<|im_"),
]
# Latin to Myanmar, punctuation to dingbats, kana, ideographs, Hangul, compatibility forms and emoji.
BLOCKS = [
    *((0x20, 0x7E), (0xA0, 0x36F), (0x370, 0x52F), (0x5D0, 0x5EA), (0x621, 0x669), (0x900, 0x97F), (0xE01, 0xE3A)),
    *((0x1000, 0x109F), (0x1E00, 0x1FFF), (0x2000, 0x27BF), (0x3000, 0x30FF), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3)),
    *((0xF900, 0xFB4F), (0xFF00, 0xFFEF), (0x1F300, 0x1F64F)),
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


def varied_texts() -> list[str]:
    generator = random.Random(1)

    def fragment() -> str:
        kind = generator.random()
        if kind < 0.12:
            return "".join(chr(generator.randint(*generator.choice(BLOCKS))) for _ in range(generator.randint(1, 4)))
        if kind < 0.18:  # Runs can be split in several ways that score alike.
            return generator.choice("a0.-*!xzI") * generator.randint(2, 13)
        return generator.choice(FRAGMENTS + FURTHER_FRAGMENTS)

    texts = dict.fromkeys(["", " ", "a" * 100, "a" * 101])
    while len(texts) < 1000:
        texts["".join(fragment() for _ in range(generator.randint(1, 9)))] = None
    return list(texts)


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


def word_piece(normalizer: Any) -> Tokenizer:
    """The trainer's result differs from run to run, so the vocabulary is cut from the fragments."""
    pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    text = normalizer.normalize_str(" ".join(FRAGMENTS + FURTHER_FRAGMENTS[:36]))
    words = [word for word, _ in pre_tokenizer.pre_tokenize_str(text)]
    pieces = {piece for word in words for piece in (word[0], word[:3], f"##{word[-2:]}", *(f"##{c}" for c in word))}
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*special, *sorted(pieces)]
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(special)
    return tokenizer


def character_map() -> bytes:
    """Have SentencePiece compile a few rules, since its own set takes 237 kB."""
    rules = {"\t": " ", "\n": " ", "\r": " ", "\u3000": " ", "\u200b": "", "\ufb01": "fi", "½": "1/2", "ª": "a"}
    rules |= {"e\u0301": "é", "ｶ": "カ", "ｶﾞ": "ガ", "ｆ": "f", "…": "...", "🙂": ":)"}
    normalizer = sentencepiece.SentencePieceNormalizer(norm_map=list(rules.items()))
    spec = io.BytesIO(normalizer.serialized_normalizer_spec())

    def varint() -> int:
        byte = spec.read(1)[0]
        return byte if byte < 0x80 else (byte & 0x7F) | varint() << 7

    while (field := varint()) != 0x12:  # The protocol buffer's second field.
        spec.read(varint()) if field & 7 == 2 else varint()
    return spec.read(varint())


def unigram(normalizer: Any, pre_tokenizer: Any, byte_tokens: bool) -> Tokenizer:
    generator = random.Random(3)
    words = [f"▁{fragment}" for fragment in [*FRAGMENTS, "aaaa", "0000", "xxx"] if fragment.strip() and fragment < "€"]
    parts = {word[start : start + size] for word in words for start in range(3) for size in (1, 2, 4)} - {""}
    pieces = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")]
    pieces += [(f"<0x{byte:02X}>", 0.0) for byte in range(256 if byte_tokens else 0)]
    pieces += [(part, -generator.randint(8, 48) / 4) for part in sorted(parts - {"</s>"})]
    tokenizer = Tokenizer(models.Unigram(pieces, 2, byte_tokens))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.Metaspace()
    if byte_tokens:
        tokenizer.decoder = decoders.Sequence([decoders.Metaspace(), decoders.ByteFallback()])
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer.add_special_tokens(["<pad>", "</s>", "<unk>", "<extra_id_0>"])
    return tokenizer


def further_tokenizers() -> dict[str, Tokenizer]:
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)

    roberta = byte_level(words)
    roberta.add_special_tokens(["</s>", AddedToken("<mask>", lstrip=True)])
    roberta.post_processor = processors.RobertaProcessing(*((t, roberta.token_to_id(t)) for t in ("</s>", "<s>")))

    neox = byte_level(words)
    neox.normalizer = normalizers.NFC()
    neox.add_tokens([" " * length for length in range(24, 1, -1)])

    gemma = byte_fallback(normalizers.Replace(" ", "▁"), pre_tokenizers.Split(" ", "merged_with_previous"))
    gemma.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    gemma.add_tokens([AddedToken(token, normalized=False) for token in ("\n", "\n\n", "▁▁", "\t", "<mask>")])

    phi3 = byte_fallback(normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]), None)
    phi3.add_special_tokens([AddedToken(token, rstrip=True, normalized=False) for token in ("<|end|>", "<|im_start|>")])
    phi3.add_tokens([AddedToken("</s>", rstrip=True, normalized=False)])

    t5_steps = [normalizers.Precompiled(character_map()), normalizers.Strip(left=False)]
    folding = [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase(), normalizers.Strip()]
    marks = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
    return {
        "roberta": roberta,
        "gpt_neox": neox,
        "gemma": gemma,
        "phi3": phi3,
        "bert": word_piece(normalizers.BertNormalizer()),
        "bert_cased": word_piece(normalizers.BertNormalizer(lowercase=False, handle_chinese_chars=False)),
        "t5": unigram(
            normalizers.Sequence([*t5_steps, normalizers.Replace(Regex(" {2,}"), "▁")]),
            pre_tokenizers.Metaspace(),
            byte_tokens=False,
        ),
        "unigram_bytes": unigram(normalizers.Sequence(folding), pre_tokenizers.Sequence(marks), byte_tokens=True),
    }


def vocabulary_folders(tokenizers: dict[str, Tokenizer]) -> dict[str, tuple[Tokenizer, dict[str, Any]]]:
    """Folders without a tokenizer.json: whose vocabulary each has, and its other files."""
    end = {"content": "</s>", "lstrip": False, "rstrip": False, "normalized": True, "single_word": False}
    tool = {"content": "<tool>", "lstrip": True, "normalized": False, "special": False}
    cased = {"tokenizer_class": "BertTokenizer", "do_lower_case": False, "tokenize_chinese_chars": False}
    cased["added_tokens_decoder"] = {str(tokenizers["bert_cased"].get_vocab_size()): tool}
    opt = {"add_bos_token": True, "pad_token": "<pad>", "bos_token": end | {"__type": "AddedToken"}}
    return {
        "distilbert_folder": (tokenizers["bert"], {"config": {"model_type": "distilbert"}}),
        "bert_cased_folder": (tokenizers["bert_cased"], {"tokenizer_config": cased}),
        "opt_folder": (
            tokenizers["gpt2"],
            {
                "config": {"model_type": "opt"},
                "tokenizer_config": opt,
                "special_tokens_map": {"eos_token": end, "unk_token": end},
                "added_tokens": {"<tool>": 380},
            },
        ),
        "roberta_folder": (
            tokenizers["gpt2"],
            {
                "config": {"model_type": "roberta"},
                "tokenizer_config": {"add_prefix_space": True, "additional_special_tokens": ["<|end|>"]},
            },
        ),
    }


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


def write_digests(path: Path, tokenizer: Tokenizer, texts: list[str]) -> None:
    """Write a line for each text: 16 bits of the CRC of its ids, and 16 of that of their text.

    The ids are decoded backwards too, which breaks characters apart, and with their special tokens.
    """

    def digest(text: str) -> str:
        return f"{zlib.crc32(text.encode()) & 0xFFFF:04x}"

    lines = []
    for text in texts:
        ids = tokenizer.encode(text).ids
        decoded = [tokenizer.decode(ids), tokenizer.decode(ids[::-1]), tokenizer.decode(ids, skip_special_tokens=False)]
        lines.append(digest(" ".join(map(str, ids))) + digest("|".join(decoded)))
    path.write_text("\n".join(lines) + "\n")


def built_by_transformers(model: str | Path) -> Tokenizer:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model)
    return tokenizer.backend_tokenizer


def special_ids(model: str | Path) -> list[int | None]:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model)
    return [tokenizer.mask_token_id, tokenizer.pad_token_id, tokenizer.eos_token_id]


def write_rows(path: Path, rows: list[Any]) -> None:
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
    texts = varied_texts()
    write_rows(TOKENIZERS / "texts.json", texts)
    tokenizers = tiny_tokenizers() | further_tokenizers()
    for name, tokenizer in tokenizers.items():
        tokenizer.save(str(TOKENIZERS / f"{name}.json"), pretty=False)
        write_digests(TOKENIZERS / f"{name}.digests", Tokenizer.from_file(str(TOKENIZERS / f"{name}.json")), texts)
    for name, (tokenizer, files) in vocabulary_folders(tokenizers).items():
        (TOKENIZERS / name).mkdir(exist_ok=True)
        tokenizer.model.save(str(TOKENIZERS / name))
        for stem, content in files.items():
            (TOKENIZERS / name / f"{stem}.json").write_text(json.dumps(content) + "\n")
        write_digests(TOKENIZERS / f"{name}.digests", built_by_transformers(TOKENIZERS / name), texts)
    for model_id, name in REAL_MODELS.items():
        write_digests(FIXTURES / "hub" / f"{name}.digests", Tokenizer.from_pretrained(model_id), texts)
    for model_id, name in WITHOUT_TOKENIZER_JSON.items():
        write_digests(FIXTURES / "hub" / f"{name}.digests", built_by_transformers(model_id), texts)
    named: dict[str, str | Path] = {name: model for model, name in (REAL_MODELS | WITHOUT_TOKENIZER_JSON).items()}
    named |= {name: TOKENIZERS / name for name in vocabulary_folders(tokenizers)}
    mask_pad_eos = {name: special_ids(model) for name, model in named.items()}
    (TOKENIZERS / "mask_pad_eos.json").write_text(json.dumps(mask_pad_eos) + "\n")
    write_rows(FIXTURES / "hub" / "smollm2.generations.json", smollm2_generations())


if __name__ == "__main__":
    main()
