"""Benchmark Layerlane beside accelerate and llama.cpp. Only ratios from one run of this count as results."""

import argparse
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

import architectures
import gpus
import graphs
import hosts
import long_context
import planning
import quality
import quantised
import speed
import speedups
import window
from harness import PEER_LIMIT_SECONDS, Bench, CaseError
from shapes import MIXES

CASES = {
    case.__name__: case
    for case in (
        speed.memory,
        speed.disk,
        speed.profiling,
        speed.large,
        speedups.drafts,
        speedups.packing,
        speedups.defaults,
        speedups.busy,
        hosts.hosts,
        quantised.gguf,
        quantised.gguf_disk,
        quantised.mixtures,
        quantised.mixtures_disk,
        quality.gguf_quality,
        quality.gguf_small,
        quality.gguf_tokenizers,
        quality.mix,
        long_context.long_prompt,
        long_context.next_turn,
        architectures.experts,
        architectures.fuse,
        graphs.graph,
        graphs.graph_archive,
        planning.planner,
        planning.prediction,
        planning.exports,
        window.window,
        window.advice,
        gpus.gpu,
        gpus.gpu_prediction,
        gpus.gpu_budget,
    )
}
OPT_IN = {"large", "drafts", "defaults", "gguf_disk", "gguf_quality", "hosts", "mix", "mixtures_disk"}


def run_case(name: str, bench: Bench) -> bool:
    """Runs one case and says how long it took. Returns whether it ran to its end."""
    start = time.monotonic()
    try:
        CASES[name](bench)
    except CaseError as error:
        print(f"\nThe case {name} failed. {error}", file=sys.stderr, flush=True)
        return False
    print(f"  The case {name} took {(time.monotonic() - start) / 60:.1f} minutes.", flush=True)
    return True


def main() -> None:
    listing = "\n".join(f"  {name:16}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        "./run bench", description=__doc__, epilog=f"cases:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default, all but {', '.join(sorted(OPT_IN))}")
    parser.add_argument("--folder", type=Path, help="where to generate models; it should be on the disk to measure")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--peer-limit",
        type=float,
        default=PEER_LIMIT_SECONDS,
        metavar="SECONDS",
        help="how long one run of a peer may take, loading included (default %(default)s)",
    )
    parser.add_argument(
        "--mix", choices=MIXES, action="append", help="run the case gguf only for this; may be repeated"
    )
    parser.add_argument("--simulate", action="store_true", help="rehearse the cases in miniature; no figure counts")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}; see --help")

    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.folder) as folder:
        bench = Bench(Path(folder), arguments.threads, arguments.rounds, arguments.simulate, arguments.peer_limit)
        bench.mixes = arguments.mix or MIXES
        ram = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        print(f"{platform.machine()}, {bench.threads} threads, {ram / 2**30:.1f} GiB of RAM.", end=" ")
        print(
            "This is a rehearsal on a simulated GPU, so no figure counts."
            if bench.simulates
            else f"PyTorch reads memory at {bench.limits['memory_bytes_per_second'] / 1e9:.1f} GB/s"
            f" and multiplies fp32 at {bench.limits['operations_per_second'] / 1e9:.0f} GFLOP/s.",
            flush=True,
        )
        names = arguments.cases or [name for name in CASES if name not in OPT_IN]
        if failed := [name for name in names if not run_case(name, bench)]:
            sys.exit(f"These cases failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
