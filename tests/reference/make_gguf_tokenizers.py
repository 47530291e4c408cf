"""Write tiny GGUFs that hold only a tokenizer, and what llama.cpp makes of the 1,000 texts with each setting."""

import ctypes
import json
import tempfile
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import gguf
import llama_cpp as api
from gguf import TokenType
from tokenizers import pre_tokenizers

TOKENIZERS = Path(__file__).resolve().parent.parent / "fixtures/tokenizers"
TEXTS: list[str] = json.loads((TOKENIZERS / "texts.json").read_text(encoding="utf-8"))
TEXTS_PER_DIGEST = 100
SPLIT_NAMES = """
    gpt-2 phi-2 mpt olmo jais trillion exaone4 gigachat mellum a.x-4.0 smollm starcoder refact command-r codeshell
    exaone minerva-7b mellum2 llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2 glm4 glm5 dbrx smaug-bpe
    chatglm-bpe minicpm5 qwen2 deepseek-r1-qwen stablelm2 megrez kormo hunyuan solar-open grok-2 qwen35 seed-coder
    tekken pixtral gpt-4o llama4 minimax-m2 kanana2 kimi-k2 deepseek-llm deepseek-coder deepseek-v3 joyai-llm
    hunyuan-dense falcon default
"""
TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
FIRST_TOKENS = {"<unk>": TokenType.UNKNOWN, "<s>": TokenType.CONTROL, "</s>": TokenType.CONTROL}
# Some have the wrong type, which llama.cpp corrects by their spelling.
ADDED_TOKENS = {
    "<|endoftext|>": TokenType.CONTROL,
    "<|im_start|>": TokenType.CONTROL,
    "<|im_end|>": TokenType.NORMAL,
    "<|end|>": TokenType.USER_DEFINED,
    "<tool>": TokenType.USER_DEFINED,
    "café": TokenType.USER_DEFINED,
    "<pad>": TokenType.UNUSED,
    "<reponame>": TokenType.CONTROL,
    "<|fim_prefix|>": TokenType.USER_DEFINED,
}
BYTE_TOKENS = {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
Metadata = dict[str, Any]


def learn_merges(texts: list[str], count: int) -> list[tuple[str, str]]:
    """Pairs of characters come first and run across words, so that a cut in the wrong place changes the ids."""
    pairs = Counter(pair for text in texts for pair in zip(text, text[1:], strict=False))
    merges = [pair for pair, _ in pairs.most_common(count * 3 // 4)]
    joined = {"".join(pair) for pair in merges}
    longer = Counter(
        (text[at : at + 2], text[at + 2])
        for text in texts
        for at in range(len(text) - 2)
        if text[at : at + 2] in joined
    )
    return merges + [pair for pair, _ in longer.most_common(count // 4)]


def vocabulary(model: str, types: dict[str, TokenType], pieces: list[str]) -> Metadata:
    types = FIRST_TOKENS | types
    types |= {piece: TokenType.NORMAL for piece in pieces if piece not in types}
    return {
        "tokenizer.ggml.model": model,
        "tokenizer.ggml.tokens": list(types),
        "tokenizer.ggml.token_type": [int(kind) for kind in types.values()],
        "tokenizer.chat_template": TEMPLATE,
    }


def with_merges(metadata: Metadata, merges: list[tuple[str, str]]) -> Metadata:
    ids = {"tokenizer.ggml.bos_token_id": 1, "tokenizer.ggml.eos_token_id": 3}
    return metadata | ids | {"tokenizer.ggml.merges": [" ".join(pair) for pair in merges]}


def byte_pairs() -> Metadata:
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str
    lacking = spell("\x7f")[0][0]  # SmolLM2 too has no token for some bytes.
    spelled = [spell(text)[0][0].replace(lacking, "") for text in TEXTS if text]
    merges = learn_merges(spelled, 480)
    letters = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - {lacking})
    # No merges lead to the last words.
    pieces = [*letters, *map("".join, merges), "Hello", "Ġworld", "offloading"]
    return with_merges(vocabulary("gpt2", ADDED_TOKENS, pieces), merges) | {"tokenizer.ggml.pre": "llama-bpe"}


def character_pieces() -> tuple[list[str], list[tuple[str, str]]]:
    texts = ["".join(c for c in text if " " <= c < "\x7f" or c == "\n").replace(" ", "▁") for text in TEXTS]
    merges = [pair for pair in learn_merges(texts, 200) if "\n" not in "".join(pair)]
    return [*sorted(set("".join(texts))), *map("".join, merges)], merges


def scored_pairs() -> Metadata:
    # The characters of the last piece have no tokens of their own.
    metadata = vocabulary("llama", ADDED_TOKENS | BYTE_TOKENS, [*character_pieces()[0], "你好"])
    # Many are equal, and then the leftmost pair wins.
    scores = [-float(zlib.crc32(token.encode()) % 20) for token in metadata["tokenizer.ggml.tokens"]]
    return metadata | {"tokenizer.ggml.scores": scores}


def character_pairs() -> Metadata:
    pieces, merges = character_pieces()
    exceptions = dict.fromkeys(["<|tool_response>", "<|call|>", "<|return|>", "<|channel|>"], TokenType.CONTROL)
    return with_merges(vocabulary("gemma4", ADDED_TOKENS | exceptions | BYTE_TOKENS, [*pieces, "\n\n"]), merges)


def write_gguf(path: Path, metadata: Metadata) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    adders = {bool: writer.add_bool, int: writer.add_uint32, str: writer.add_string, list: writer.add_array}
    for key, value in metadata.items():
        adders[type(value)](key, value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def digests(lines: list[str]) -> str:
    """16 bits of a CRC for each hundred lines."""
    groups = ["\n".join(lines[at : at + TEXTS_PER_DIGEST]) for at in range(0, len(lines), TEXTS_PER_DIGEST)]
    return "".join(f"{zlib.crc32(group.encode()) & 0xFFFF:04x}" for group in groups)


def ask_llama_cpp(metadata: Metadata) -> dict[str, Any]:
    settings = api.llama_model_default_params()
    settings.vocab_only = True
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(Path(folder) / "vocabulary.gguf", metadata)
        model = api.llama_model_load_from_file(f"{folder}/vocabulary.gguf".encode(), settings)
    tokens = api.llama_model_get_vocab(model)
    adds_space = metadata.get("tokenizer.ggml.add_space_prefix", metadata["tokenizer.ggml.model"] == "llama")
    room, piece = (ctypes.c_int32 * 4096)(), ctypes.create_string_buffer(256)

    def encode(text: bytes) -> list[int]:
        return room[: api.llama_tokenize(tokens, text, len(text), room, len(room), True, True)]

    def decode(ids: list[int], special: bool) -> str:
        """From the pieces that llama.cpp prints as it generates."""
        lengths = (api.llama_token_to_piece(tokens, token, piece, len(piece), 0, special) for token in ids)
        text = b"".join(piece.raw[:length] for length in lengths).decode(errors="replace")
        return text.removeprefix(" ") if adds_space else text

    every = list(range(api.llama_vocab_n_tokens(tokens)))
    encoded = [encode(text.encode()) for text in TEXTS]
    answer = {
        "ids": digests([" ".join(map(str, ids)) for ids in encoded]),
        "decoded": digests([f"{decode(ids, False)}|{decode(ids[::-1], True)}" for ids in [*encoded, every]]),
        "stops": [token for token in every if api.llama_vocab_is_eog(tokens, token)],
    }
    api.llama_model_free(model)
    return answer


def main() -> None:
    files = {"byte_pairs": byte_pairs(), "scored_pairs": scored_pairs(), "character_pairs": character_pairs()}
    for name, metadata in files.items():
        write_gguf(TOKENIZERS / f"{name}.gguf", metadata)
    ggml = "tokenizer.ggml."
    cases: dict[str, tuple[str, Metadata]] = {
        name: ("byte_pairs", {f"{ggml}pre": name}) for name in SPLIT_NAMES.split()
    }
    cases |= {
        "eos without bos": ("byte_pairs", {f"{ggml}add_bos_token": False, f"{ggml}add_eos_token": True}),
        "stated stops": ("byte_pairs", {f"{ggml}eot_token_id": 4, f"{ggml}fim_rep_token_id": 7}),
        "sentencepiece": ("scored_pairs", {}),
        "no space": ("scored_pairs", {f"{ggml}add_space_prefix": False, f"{ggml}add_bos_token": False}),
        "phi-3": ("scored_pairs", {"general.name": "Phi-3 tiny"}),
        "gemma4": ("character_pairs", {f"{ggml}add_bos_token": False}),
    }
    rows = [
        {"name": name, "file": file, "values": values} | ask_llama_cpp(files[file] | values)
        for name, (file, values) in cases.items()
    ]
    lines = ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
    (TOKENIZERS / "gguf_cases.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
