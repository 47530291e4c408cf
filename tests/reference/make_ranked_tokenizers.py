"""Write tiny tokenizers in Kimi's and Mistral's own files, and what tiktoken makes of texts.json with them."""

import base64
import json
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import tiktoken
from make_text import TOKENIZERS, write_digests

TOKENS = 420
OPENER = r"[^\r\n\p{L}\p{N}]?"
CAPITAL = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}"
SMALL = r"\p{Ll}\p{Lm}\p{Lo}\p{M}"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def cased_words(without: str = "", ending: str = "") -> str:
    capital, small = f"[{CAPITAL}{without}]", f"[{SMALL}{without}]"
    return f"{OPENER}{capital}*{small}+{ending}|{OPENER}{capital}+{small}*{ending}"


KIMI_WORDS = cased_words(r"&&[^\p{Han}]", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?")
KIMI_PATTERN = "|".join([r"[\p{Han}]+", KIMI_WORDS, r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n]*", SPACES])
TEKKEN_PATTERN = "|".join([cased_words(), r"\p{N}", r" ?[^\s\p{L}\p{N}]+[\r\n/]*", SPACES])


@dataclass
class Reference:
    """A tiktoken encoding, with the functions of the tokenizers library that write_digests calls."""

    encoding: tiktoken.Encoding
    first: list[int]

    def encode(self, text: str) -> Any:
        return SimpleNamespace(ids=self.first + self.encoding.encode(text, allowed_special="all"))

    def decode(self, ids: list[int], skip_special_tokens: bool = True) -> str:
        return self.encoding.decode([i for i in ids if not (skip_special_tokens and self.encoding.is_special_token(i))])


def learn_tokens(texts: list[str]) -> list[bytes]:
    """Merge across the edges of words too, so that a word cut in the wrong place gives other ids."""
    tokens = [bytes([byte]) for byte in range(256)]
    runs = [[bytes([byte]) for byte in run.encode()] for text in texts for run in re.findall(r"(?s).{1,12}", text)]
    while len(tokens) < TOKENS:
        pairs = Counter(pair for run in runs for pair in pairwise(run) if b"".join(pair) not in tokens)
        best = pairs.most_common(1)[0][0]
        tokens.append(b"".join(best))
        for run in runs:
            for at in range(len(run) - 2, -1, -1):
                if tuple(run[at : at + 2]) == best:
                    run[at : at + 2] = [tokens[-1]]
    return tokens


def spelled(token: bytes) -> str:
    return base64.b64encode(token).decode()


def write_kimi(folder: Path, tokens: list[bytes]) -> Reference:
    special = {"[BOS]": TOKENS, "[EOS]": TOKENS + 1, "<|im_end|>": TOKENS + 4}
    (folder / "tiktoken.model").write_text("".join(f"{spelled(token)} {i}\n" for i, token in enumerate(tokens)))
    added = {i: {"content": content, "special": True} for content, i in special.items()}
    config = {"tokenizer_class": "TikTokenTokenizer", "bos_token": "[BOS]", "added_tokens_decoder": added}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    ranks = {token: i for i, token in enumerate(tokens)}
    return Reference(tiktoken.Encoding("kimi", pat_str=KIMI_PATTERN, mergeable_ranks=ranks, special_tokens=special), [])


def write_tekken(folder: Path, tokens: list[bytes]) -> Reference:
    special = {"<unk>": 0, "<s>": 1, "</s>": 2}
    kept, size = 10, TOKENS - 30
    tekken = {
        "config": {"pattern": TEKKEN_PATTERN, "default_vocab_size": size, "default_num_special_tokens": kept},
        "vocab": [{"rank": i, "token_bytes": spelled(token)} for i, token in enumerate(tokens)],
        "special_tokens": [{"rank": i, "token_str": content} for content, i in special.items()],
    }
    (folder / "tekken.json").write_text(json.dumps(tekken, separators=(",", ":")))
    ranks = {token: kept + i for i, token in enumerate(tokens[: size - kept])}
    encoding = tiktoken.Encoding("tekken", pat_str=TEKKEN_PATTERN, mergeable_ranks=ranks, special_tokens=special)
    return Reference(encoding, [special["<s>"]])


def main() -> None:
    texts = json.loads((TOKENIZERS / "texts.json").read_text())
    tokens = learn_tokens(texts)
    for name, write in (("tiktoken_folder", write_kimi), ("tekken_folder", write_tekken)):
        (TOKENIZERS / name).mkdir(exist_ok=True)
        reference: Any = write(TOKENIZERS / name, tokens)
        write_digests(TOKENIZERS / f"{name}.digests", reference, texts)


if __name__ == "__main__":
    main()
