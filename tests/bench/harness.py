"""Runs Layerlane and its peers as processes, and reports on them.

This imports nothing heavy: a child's peak resident memory starts from its parent's.
"""

import importlib.util
import json
import mmap
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapes import MIXES, SHAPES

HERE = Path(__file__).resolve().parent
CLI = Path(os.environ.get("LAYERLANE_CLI", HERE.parents[1] / "build/bin/layerlane-cli"))
GIB = 2**30
PEER_LIMIT_SECONDS = 300
# Most cases use this model, so it is written once and kept until the benchmark ends.
KEPT_MODEL = ("1.1B", "sharded")
# Random weights repeat themselves, which would flatter drafts.
NO_DRAFTS = ("--draft", "off")
ALL_OFF = (*NO_DRAFTS, "--pack", "off", "--no-expert-cache")
Figures = dict[str, Any]


class CaseError(Exception):
    """A case cannot go on. The other cases still run."""


class LowerBound(float):
    """A figure whose true value is at least this, because a peer reached its time limit first."""


@dataclass
class Ended:
    """A process that has ended. `killed_at` is the time.monotonic() at which its limit ended it, if it did."""

    output: str
    usage: Figures
    killed_at: float | None


def run_within(limit: float | None, *command: object) -> Ended:
    """Runs a command until it ends or `limit` seconds pass. Raises CaseError if it fails by itself."""
    words = [str(word) for word in command]
    # A killed process cannot remove its temporary files, so they go into a folder that is removed here.
    with tempfile.TemporaryFile("w+") as errors, tempfile.TemporaryDirectory() as scratch:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | {"TMPDIR": scratch},
        )
        killed_at = None

        def kill() -> None:
            nonlocal killed_at
            killed_at = time.monotonic()
            os.kill(process.pid, signal.SIGKILL)  # Popen.kill might reap it, and its usage would be lost.

        timer = threading.Timer(threading.TIMEOUT_MAX if limit is None else limit, kill)
        timer.daemon = True
        timer.start()
        assert process.stdout is not None
        with process.stdout:
            output = process.stdout.read()
        timer.cancel()
        timer.join()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        if process.returncode != 0 and killed_at is None:
            raise CaseError(
                f"{' '.join(words)[:300]} failed with status {process.returncode}:\n{errors.read()[-2000:]}"
            )
    return Ended(output, {"resident_bytes": usage.ru_maxrss * 1024, "read_bytes": usage.ru_inblock * 512}, killed_at)


def run_process(*command: object) -> Figures:
    """The JSON that a command prints, with its peak resident memory and the bytes that it read from the drive."""
    ended = run_within(None, *command)
    return json.loads(ended.output or "{}") | ended.usage


def generation_figures(ended: Ended, prompt: list[int], new_tokens: int) -> Figures:
    """A peer's times, from the lines that `peers.generate` printed, whether or not it finished.

    The first step is the prompt, and the time per token is the median of the other finished steps. A figure with no
    finished step is a LowerBound: how long its step had run when the peer was killed, or 0 if that had not begun.
    """
    events = [json.loads(line) for line in ended.output.split("\n")[:-1]]
    steps = [event for event in events if "token" in event]
    running = 0.0
    if ended.killed_at is not None and events and "began_at" in events[-1]:
        running = max(0.0, ended.killed_at - events[-1]["began_at"])
    seconds = [step["seconds"] for step in steps]
    return ended.usage | {
        "prefill_seconds": seconds[0] if steps else LowerBound(running),
        "seconds_per_token": statistics.median(seconds[1:]) if len(steps) > 1 else LowerBound(running if steps else 0),
        "token_ids": prompt + [step["token"] for step in steps],
        "finished_tokens": len(steps),
        "wanted_tokens": new_tokens,
    }


def prompt_of(tokens: int) -> list[int]:
    return [index * 7919 % 4000 + 3 for index in range(tokens)]


def generating(prompt: int, new_tokens: int) -> list[str]:
    return ["--input-ids", ",".join(map(str, prompt_of(prompt))), "--max-new-tokens", str(new_tokens)]


class Bench:
    def __init__(
        self, folder: Path, threads: int, rounds: int, simulates: bool, peer_limit: float = PEER_LIMIT_SECONDS
    ) -> None:
        self.folder, self.threads, self.rounds, self.simulates = folder, threads, rounds, simulates
        self.peer_limit = peer_limit
        self.mixes: Sequence[str] = MIXES
        # Words that go before the command of each measured run, to confine it.
        self.launcher: list[object] = []
        # The relative error of each predicted time per token in the cases on quantised GGUFs.
        self.gguf_prediction_errors: list[float] = []
        self.has_peers = not simulates or importlib.util.find_spec("accelerate") is not None
        os.environ["LAYERLANE_CACHE"] = str(folder / "cache")
        self.idle_bytes = run_process(CLI, "serve")["resident_bytes"]
        self.limits = {} if simulates else self.peer("limits")

    def shape(self, name: str, layout: str = "sharded") -> str:
        if not self.simulates:
            return name
        return "tiny in blocks" if layout in MIXES else "tiny"

    @contextmanager
    def model(self, shape: str, layout: str) -> Iterator[Path]:
        """The folder of a model with random weights. It is removed afterwards, unless it is the KEPT_MODEL."""
        folder = self.folder / f"{shape}-{layout}"
        is_kept = False
        try:
            if not folder.exists():
                run_process(sys.executable, HERE / "generate.py", self.shape(shape, layout), layout, folder)
            is_kept = (shape, layout) == KEPT_MODEL
            yield folder
        finally:
            if not is_kept:
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def mixture(self, shape: str, size: str) -> Iterator[Path]:
        """The same for one of the MIXTURES, "whole" or "cut"."""
        folder = self.folder / f"{shape}-{size}"
        try:
            run_process(sys.executable, HERE / "generate_mixture.py", shape, "tiny" if self.simulates else size, folder)
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def require_space(self, shape: str, copies: int) -> None:
        needed, free = copies * SHAPES[shape].size() + GIB, shutil.disk_usage(self.folder).free
        if free < needed:
            raise CaseError(
                f"This needs {needed / 1e9:.0f} GB in {self.folder}, which has {free / 1e9:.0f}. Use --folder."
            )

    def cli(self, command: str, model: object, *flags: object) -> Figures:
        if self.simulates and command != "calibrate":
            flags += ("--simulate-gpus", "4GiB")
        return run_process(*self.launcher, CLI, command, model, "--json", "--threads", self.threads, *flags)

    def layerlane(self, model: object, prompt: int, new_tokens: int, *flags: object) -> Figures:
        """Generates after a made-up prompt, without drafts unless the flags ask for them."""
        if self.simulates:
            prompt, new_tokens = min(prompt, 32), min(new_tokens, 3)
        drafts = () if "--draft" in flags else NO_DRAFTS
        return self.cli("run", model, *generating(prompt, new_tokens), *drafts, *flags)

    def peer_command(self, name: str, **settings: object) -> list[object]:
        job = [sys.executable, HERE / "peers.py", name, json.dumps(settings | {"threads": self.threads})]
        return [*self.launcher, *job]

    def peer(self, name: str, **settings: object) -> Figures:
        return run_process(*self.peer_command(name, **settings))

    def run_peer(self, name: str, model: Path, prompt: int, new_tokens: int, **settings: object) -> Figures:
        """Times a peer's generation. The peer is killed at the time limit, which includes its loading."""
        ids = prompt_of(prompt)
        command = self.peer_command(name, folder=str(model), prompt=ids, new_tokens=new_tokens, **settings)
        return generation_figures(run_within(self.peer_limit, *command), ids, new_tokens)


def median(values: list[float]) -> float:
    """The median, which is only a lower bound if any of the values is."""
    middle = statistics.median(values)
    return LowerBound(middle) if any(isinstance(value, LowerBound) for value in values) else middle


def in_turn(rounds: int, contenders: dict[str, Callable[[], Figures]]) -> dict[str, Figures]:
    """Runs each once in every round, so that noise falls on all alike. Each number is a median over the rounds."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            runs[name].append(contender())
    return {
        name: {
            key: median([run[key] for run in results]) if isinstance(value, int | float) else value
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


def written(figure: float, decimals: int, unit: str = "") -> str:
    """A figure as text. A lower bound is marked with ">", and a lower bound of 0 is "unknown"."""
    if not isinstance(figure, LowerBound):
        return f"{figure:.{decimals}f}{unit}"
    return f">{figure:.{decimals}f}{unit}" if figure > 0 else "unknown"


def show_times(title: str, results: dict[str, Figures]) -> None:
    print(f"\n{title}\n  {'':34}{'prompt':>10}{'per token':>12}")
    for name, figures in results.items():
        prompt = written(figures["prefill_seconds"], 3, " s") if "prefill_seconds" in figures else ""
        finished, wanted = figures.get("finished_tokens", 0), figures.get("wanted_tokens", 0)
        note = f"  reached its time limit after {finished:g} of {wanted:g} tokens" if finished < wanted else ""
        print(f"  {name:34}{prompt:>10}{written(figures['seconds_per_token'], 4, ' s'):>12}{note}")


def show_target(what: str, ratio: float, *, at_least: float = 0, at_most: float = 0) -> None:
    met = ratio >= at_least if at_least else ratio <= at_most
    target = f"≥ {at_least}" if at_least else f"≤ {at_most}"
    verdict = "met" if met else "MISSED"
    if isinstance(ratio, LowerBound) and ratio < (at_least or at_most):
        verdict = "not decided"
    print(f"  {what:60}{written(ratio, 3):>7}  target {target:8}{verdict}", flush=True)
