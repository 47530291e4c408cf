"""Benchmark Layerlane beside accelerate and llama.cpp. Only ratios from one run of this count as results."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

import architectures
import gpus
import graphs
import planning
import speed
import window
from harness import Bench

CASES = {
    case.__name__: case
    for case in (
        speed.memory,
        speed.disk,
        speed.profiling,
        speed.large,
        architectures.experts,
        architectures.fuse,
        graphs.graph,
        graphs.graph_archive,
        planning.planner,
        planning.prediction,
        planning.exports,
        window.window,
        gpus.gpu,
        gpus.gpu_prediction,
        gpus.gpu_budget,
    )
}
OPT_IN = {"large"}


def main() -> None:
    listing = "\n".join(f"  {name:16}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        "./run bench", description=__doc__, epilog=f"cases:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default, all but large")
    parser.add_argument("--folder", type=Path, help="where to generate models; it should be on the disk to measure")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--simulate", action="store_true", help="rehearse the GPU cases in miniature; no figure counts")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}; see --help")

    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.folder) as folder:
        bench = Bench(Path(folder), arguments.threads, arguments.rounds, arguments.simulate)
        ram = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        print(f"{platform.machine()}, {bench.threads} threads, {ram / 2**30:.1f} GiB of RAM.", end=" ")
        print(
            "This is a rehearsal on a simulated GPU, so no figure counts."
            if bench.simulates
            else f"PyTorch reads memory at {bench.limits['memory_bytes_per_second'] / 1e9:.1f} GB/s"
            f" and multiplies fp32 at {bench.limits['operations_per_second'] / 1e9:.0f} GFLOP/s.",
            flush=True,
        )
        for name in arguments.cases or [name for name in CASES if name not in OPT_IN]:
            CASES[name](bench)


if __name__ == "__main__":
    main()
