"""Check that every include follows the layers of docs/architecture.md, and that no folders form a circle."""

import graphlib
import re
import sys
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parent.parent

# What each layer may include, besides itself and core/base.
WITHOUT_LIBTORCH = {
    "base": "",
    "checkpoint": "",
    "inputs": "",
    "plan": "checkpoint",
    "graph": "checkpoint plan",
    "report": "checkpoint plan",
    "generation": "inputs plan report",
    "api": "inputs plan report generation",
    "ui": "checkpoint plan report",
}
WITH_LIBTORCH = {
    "device": "plan",
    "kernels": "device",
    "link": "device",
    "nn": "plan device kernels",
    "dispatch": "checkpoint plan device kernels nn",
    "models": "checkpoint plan graph device kernels nn",
    "engine": "checkpoint inputs plan graph report generation api device kernels link nn dispatch models",
    "include": "checkpoint plan device link nn dispatch engine",
}
LAYERS = WITHOUT_LIBTORCH | WITH_LIBTORCH
# In these an interface chooses among its backends, so the subfolders count as one with their parent.
WITH_BACKENDS = {"device", "kernels", "link"}


def layer_of(path: PurePosixPath) -> str:
    return path.parts[1] if path.parts[0] == "core" else path.parts[0]


def folder_of(path: PurePosixPath) -> str:
    return f"core/{layer_of(path)}" if layer_of(path) in WITH_BACKENDS else str(path.parent)


def faults_in(path: PurePosixPath, uses: dict[str, set[str]]) -> list[str]:
    """Give what is wrong with one file's includes, and add the folders that it uses to `uses`."""
    layer = layer_of(path)
    if layer not in LAYERS:
        return [f"{path} is in no layer. Add its folder to .ci/layers.py and docs/architecture.md."]
    text = (ROOT / path).read_text(encoding="utf-8")
    faults = []
    if layer in WITHOUT_LIBTORCH and re.search(r"^#include <(ATen|c10|torch)/", text, re.MULTILINE):
        faults.append(f"{path} includes LibTorch, which {layer} must do without.")
    for name in re.findall(r'^#include "((?:app|core|tests|ui)/[^"]+)"', text, re.MULTILINE):
        header = PurePosixPath(name)
        if layer_of(header) not in {layer, "base", *LAYERS[layer].split()}:
            faults.append(f"{path} includes {header}, but {layer} may not use {layer_of(header)}.")
        elif folder_of(header) != folder_of(path):
            uses.setdefault(folder_of(path), set()).add(folder_of(header))
    return faults


def main() -> int:
    uses: dict[str, set[str]] = {}
    faults = []
    for file in sorted([*ROOT.glob("core/**/*"), *ROOT.glob("ui/**/*")]):
        if file.suffix in {".cpp", ".h"}:
            faults += faults_in(PurePosixPath(file.relative_to(ROOT).as_posix()), uses)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        faults.append("These folders include one another in a circle: " + " -> ".join(reversed(error.args[1])))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
