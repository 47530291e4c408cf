"""Runs Layerlane and its peers as processes, and reports on them.

This imports nothing heavy: a child's peak resident memory starts from its parent's.
"""

import importlib.util
import json
import mmap
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shapes import SHAPES

HERE = Path(__file__).resolve().parent
CLI = Path(os.environ.get("LAYERLANE_CLI", HERE.parents[1] / "build/bin/layerlane-cli"))
GIB = 2**30
Figures = dict[str, Any]


def run_process(*command: object) -> Figures:
    """The JSON on its last line or its whole output, with what the kernel counted of it."""
    with tempfile.TemporaryFile("w+") as errors:
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True)
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"{' '.join(words)[:300]} failed with status {process.returncode}:\n{errors.read()[-2000:]}")
    return json.loads(output or "{}") | {"resident_bytes": usage.ru_maxrss * 1024, "read_bytes": usage.ru_inblock * 512}


def prompt_of(tokens: int) -> list[int]:
    return [index * 7919 % 4000 + 3 for index in range(tokens)]


def generating(prompt: int, new_tokens: int) -> list[str]:
    return ["--input-ids", ",".join(map(str, prompt_of(prompt))), "--max-new-tokens", str(new_tokens)]


class Bench:
    def __init__(self, folder: Path, threads: int, rounds: int, simulates: bool) -> None:
        self.folder, self.threads, self.rounds, self.simulates = folder, threads, rounds, simulates
        self.has_peers = not simulates or importlib.util.find_spec("accelerate") is not None
        os.environ["LAYERLANE_CACHE"] = str(folder / "cache")
        self.idle_bytes = run_process(CLI, "serve")["resident_bytes"]
        self.limits = {} if simulates else self.peer("limits")

    def shape(self, name: str) -> str:
        return "tiny" if self.simulates else name

    @contextmanager
    def model(self, shape: str, layout: str) -> Iterator[Path]:
        folder = self.folder / f"{shape}-{layout}"
        run_process(sys.executable, HERE / "generate.py", self.shape(shape), layout, folder)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)

    def require_space(self, shape: str, copies: int) -> None:
        needed, free = copies * SHAPES[shape].size() + GIB, shutil.disk_usage(self.folder).free
        if free < needed:
            sys.exit(f"This needs {needed / 1e9:.0f} GB in {self.folder}, which has {free / 1e9:.0f}. Use --folder.")

    def cli(self, command: str, model: object, *flags: object) -> Figures:
        if self.simulates and command != "calibrate":
            flags += ("--simulate-gpus", "4GiB")
        return run_process(CLI, command, model, "--json", "--threads", self.threads, *flags)

    def layerlane(self, model: object, prompt: int, new_tokens: int, *flags: object) -> Figures:
        if self.simulates:
            prompt, new_tokens = min(prompt, 32), min(new_tokens, 3)
        return self.cli("run", model, *generating(prompt, new_tokens), *flags)

    def peer(self, name: str, **settings: object) -> Figures:
        return run_process(sys.executable, HERE / "peers.py", name, json.dumps(settings | {"threads": self.threads}))

    def run_peer(self, name: str, model: Path, prompt: int, new_tokens: int, **settings: object) -> Figures:
        return self.peer(name, folder=str(model), prompt=prompt_of(prompt), new_tokens=new_tokens, **settings)


def in_turn(rounds: int, contenders: dict[str, Callable[[], Figures]]) -> dict[str, Figures]:
    """Runs each once in every round, so that the machine's moods fall on all alike. Numbers become medians."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            runs[name].append(contender())
    return {
        name: {
            key: statistics.median(run[key] for run in results) if isinstance(value, int | float) else value
            for key, value in results[0].items()
        }
        for name, results in runs.items()
    }


def disk_lane_spans(model: Path, device_map: dict[str, object]) -> list[tuple[Path, int, int]]:
    """File, offset and length of every disk-lane tensor that a token needs whole."""
    on_disk = tuple(f"{path}." if path else "" for path, lane in device_map.items() if lane == "disk")
    spans = []
    for shard in sorted(model.glob("*.safetensors")):
        with shard.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))
        for name, entry in header.items():
            if name.startswith(on_disk) and name not in ("__metadata__", "model.embed_tokens.weight"):
                begin, end = entry["data_offsets"]
                spans.append((shard, 8 + length + begin, end - begin))
    return spans


def read_alone(spans: list[tuple[Path, int, int]]) -> Figures:
    """The time to read the spans past the page cache, four reads of 4 MiB at once, and do nothing else."""
    piece, readers = 4 * 2**20, 4
    files = {path: os.open(path, os.O_RDONLY | os.O_DIRECT) for path, _, _ in spans}
    reads = [
        (files[path], start, min(piece, -(start - offset - length) // 4096 * 4096 + 4096))
        for path, offset, length in spans
        for start in range(offset // 4096 * 4096, offset + length, piece)
    ]

    def read_share(reader: int) -> None:
        buffer = mmap.mmap(-1, piece, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        buffer.madvise(mmap.MADV_HUGEPAGE)
        for file, start, length in reads[reader::readers]:
            os.preadv(file, [memoryview(buffer)[:length]], start)

    seconds = []
    with ThreadPoolExecutor(readers) as pool:
        for _ in range(5):
            start = time.perf_counter()
            list(pool.map(read_share, range(readers)))
            seconds.append(time.perf_counter() - start)
    for file in files.values():
        os.close(file)
    return {"seconds_per_token": statistics.median(seconds)}


def show_times(title: str, results: dict[str, Figures]) -> None:
    print(f"\n{title}\n  {'':34}{'prompt':>10}{'per token':>12}")
    for name, figures in results.items():
        prompt = f"{figures['prefill_seconds']:.3f} s" if "prefill_seconds" in figures else ""
        print(f"  {name:34}{prompt:>10}{figures['seconds_per_token']:>10.4f} s")


def show_target(what: str, ratio: float, *, at_least: float = 0, at_most: float = 0) -> None:
    met = ratio >= at_least if at_least else ratio <= at_most
    target = f"≥ {at_least}" if at_least else f"≤ {at_most}"
    print(f"  {what:60}{ratio:7.3f}  target {target:8}{'met' if met else 'MISSED'}", flush=True)
