"""A real model with 4,000 tokens behind it: its speed beside llama.cpp, and how soon a turn is answered."""

import json
import os
import secrets
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import CLI, Bench, CaseError, Figures, generation_figures, in_turn, run_within, show_target, show_times
from quality import ids_of_manual, llama_cpp_source, manual
from speed import ON_THE_CPU, speed_up

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def run_llama_cpp(bench: Bench, folder: Path, ids: list[int], new_tokens: int) -> Figures:
    command = bench.peer_command("llama.cpp", folder=str(folder), prompt=ids, new_tokens=new_tokens)
    return generation_figures(run_within(bench.peer_limit, *command), ids, new_tokens)


def long_prompt(bench: Bench) -> None:
    """SmolLM2-360M in 16 bits, on a prompt of 4,096 tokens and the tokens after it, against llama.cpp"""
    original = bench.peer("download", model=MODEL)["folder"]
    with tempfile.TemporaryDirectory(dir=bench.folder) as scratch:
        folders = {kind: Path(scratch, kind) for kind in ("f16", "bf16")}
        for kind, folder in folders.items():
            folder.mkdir()
            files = {"original": original, "source": str(llama_cpp_source(bench)), "file": f"{folder}/model.gguf"}
            bench.peer("llama.cpp convert", kind=kind, **files)
        ids = ids_of_manual(bench, f"{folders['f16']}/model.gguf", Path(scratch))[: 64 if bench.simulates else 4096]
        flags = ("--input-ids", ",".join(map(str, ids)), "--max-new-tokens", 32, *ON_THE_CPU)
        ours = {
            "Layerlane": partial(bench.cli, "run", original, *flags),
            "Layerlane, 8-bit cache": partial(bench.cli, "run", original, *flags, "--cache-as", "int8"),
        }
        theirs = {f"llama.cpp, {kind}": partial(run_llama_cpp, bench, at, ids, 32) for kind, at in folders.items()}
        results = in_turn(bench.rounds, ours | theirs)
    show_times(f"{MODEL}, in RAM, {len(ids)}-token prompt", results)
    for what, figure in (("prompt", "prefill_seconds"), ("per token", "seconds_per_token")):
        least = min(speed_up(results, "Layerlane", peer, figure) for peer in theirs)
        show_target(f"{what}, against llama.cpp's faster type", least, at_least=1)


@contextmanager
def endpoint(bench: Bench, model: str, key: str) -> Iterator[int]:
    """Gives the port on which Layerlane serves the model."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [CLI, "api", model, "--port", port, "--context", 8192, "--threads", bench.threads, *ON_THE_CPU]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=os.environ | {"LAYERLANE_API_KEY": key}, **quiet) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            else:
                raise CaseError(f"The endpoint ended with status {server.returncode}.")
            yield port
        finally:
            server.terminate()


def first_token(port: int, key: str, messages: list[dict[str, str]]) -> Figures:
    """How long an answer of one token takes, as a client sees it."""
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/chat/completions",
        json.dumps({"model": MODEL, "messages": messages, "max_tokens": 1, "temperature": 0}).encode(),
        {"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
    )
    start = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        usage = json.load(response)["usage"]
    return {"seconds": time.perf_counter() - start, "tokens": usage["prompt_tokens"]} | usage["prompt_tokens_details"]


def next_turn(bench: Bench) -> None:
    """SmolLM2-360M's endpoint: a short turn after 4,000 tokens, against reading them all afresh"""
    key = secrets.token_hex()
    conversation = [
        {"role": "user", "content": manual()[: 400 if bench.simulates else 15000]},
        {"role": "assistant", "content": "I have read it."},
        {"role": "user", "content": "Which parts of this were hardest to follow, and why?"},
    ]
    shares = []
    with endpoint(bench, bench.peer("download", model=MODEL)["folder"], key) as port:
        for _ in range(bench.rounds):
            first_token(port, key, [{"role": "system", "content": "Forget."}, {"role": "user", "content": "Hello"}])
            afresh = first_token(port, key, conversation)
            first_token(port, key, conversation[:1])
            later = first_token(port, key, conversation)
            shares.append(later["seconds"] / afresh["seconds"])
    print(f"\n{MODEL}: {afresh['seconds']:.2f} s to read {afresh['tokens']} tokens afresh,", end=" ")
    print(f"and {later['seconds']:.3f} s with {later['cached_tokens']} of them cached")
    show_target("time to a turn's first token, against reading afresh", statistics.median(shares), at_most=0.05)
