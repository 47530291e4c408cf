"""Run clang-tidy on a build's sources: tidy.py BUILD_FOLDER CACHE_FOLDER.

Most of clang-tidy's time goes on parsing LibTorch's and Qt's headers, so it is given the build's unity files, which
each include many sources. A file that passed is not checked again until something that it includes changes.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent


def compiler_flags(command: str) -> list[str]:
    """Keep what clang needs of a GCC command; it cannot read GCC's precompiled header."""
    words = iter(shlex.split(command))
    flags: list[str] = []
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-D", "-I", "-std=", "-fPI")):
            flags.append(word)
    return flags


def fingerprint(source: str, flags: list[str], salt: bytes) -> str:
    """Hash the settings and everything that the source includes, the same wherever the checkout lies."""
    expanded = subprocess.run(["g++", "-E", "-C", "-dD", *flags, source], capture_output=True, check=True).stdout
    return hashlib.sha256(salt + expanded.replace(bytes(ROOT), b"")).hexdigest()


def check(source: str, flags: list[str], cache: Path, salt: bytes) -> bool:
    stamp = cache / fingerprint(source, flags, salt)
    if stamp.exists():
        return True
    command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", source, "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    print(f"{'ok' if result.returncode == 0 else 'FAILED'} {os.path.relpath(source)}", flush=True)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    salt = subprocess.check_output([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes()
    entries = json.loads((build / "compile_commands.json").read_text())
    jobs = {
        entry["file"]: compiler_flags(entry["command"])
        for entry in entries
        if not Path(entry["file"]).name.startswith(("cmake_pch", "mocs_compilation"))
    }
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        passed = list(pool.map(lambda source: check(source, jobs[source], cache, salt), jobs))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
