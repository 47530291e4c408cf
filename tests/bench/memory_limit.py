"""Holds the benchmark's runs to an amount of memory, the page cache included.

Run as `memory_limit.py BYTES`, it is the ballast: it takes all but that much until its standard input closes.
"""

import mmap
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Bench, CaseError

BALLAST_STEP = 2**24


def memory_figure(name: str) -> int:
    """In bytes, from /proc/meminfo."""
    figures = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    return int(figures[name].split()[0]) * 1024


def cgroup_launcher(limit: int) -> list[object]:
    """The words that have systemd run a command in a memory cgroup of its own, or none if it will not."""
    words = ["systemd-run", "--user", "--scope", "--quiet", "-p", f"MemoryMax={limit}", "-p", "MemorySwapMax=0"]
    if shutil.which(words[0]) is None:
        return []
    # It accepts a limit that it has no right to set, so the limit is read back.
    read_back = "cat /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.max"
    answer = subprocess.run([*words, "sh", "-c", read_back], capture_output=True, text=True, check=False)
    return [*words] if answer.stdout.strip().isdigit() else []


@contextmanager
def memory_limit(bench: Bench, limit: int) -> Iterator[str]:
    """Holds each run to `limit` bytes, and says by what means."""
    if launcher := cgroup_launcher(limit):
        bench.launcher = launcher
        try:
            yield "a memory cgroup"
        finally:
            bench.launcher = []
        return
    if memory_figure("SwapFree") > 0:
        raise CaseError("systemd gives no memory cgroup here, and a ballast would go to swap. Turn swap off.")
    command = [sys.executable, "-B", __file__, str(limit)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ballast:
        assert ballast.stdout is not None
        ballast.stdout.readline()
        yield "a ballast process"
        if ballast.poll() is not None:
            raise CaseError("The ballast ended early, so the runs were not held to their memory.")


def hold_ballast(leave: int) -> None:
    # If memory runs out, the kernel should end this process and no other.
    Path("/proc/self/oom_score_adj").write_text("1000")
    blocks = []
    while memory_figure("MemAvailable") >= leave + BALLAST_STEP:
        blocks.append(mmap.mmap(-1, BALLAST_STEP, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE))
    print("full", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    hold_ballast(int(sys.argv[1]))
