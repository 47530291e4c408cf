"""Plan published configs, and compare each one's parameter count with transformers'.

check_configs.py LAYERLANE_CLI FOLDER, where each folder in FOLDER holds a config.json.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch
import transformers

MACHINE = ["--machine", "RTX 4090", "--max-memory", "cpu=64GB", "--context", "32k"]
MOST_SECONDS = 2


def parameters_in_transformers(folder: Path) -> int | None:
    """Give None if transformers has no class for it."""
    settings = json.loads((folder / "config.json").read_text())
    model_class = getattr(transformers, settings["architectures"][0], None)
    if model_class is None and settings["model_type"] in transformers.CONFIG_MAPPING:
        config_class = transformers.CONFIG_MAPPING[settings["model_type"]]
        model_class = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING.get(config_class, None)
    if model_class is None:
        return None
    with torch.device("meta"):
        model = model_class(model_class.config_class.from_dict(settings))
    return sum(parameter.numel() for parameter in model.parameters())


def check(cli: str, folder: Path) -> bool:
    """Print one line about the config, and say whether it is planned quickly and counted rightly."""
    start = time.monotonic()
    planned = subprocess.run([cli, "plan", folder, *MACHINE], capture_output=True, text=True, check=False)
    seconds = time.monotonic() - start
    if planned.returncode != 0:
        print(f"{folder.name}: not planned. {planned.stderr.strip().splitlines()[-1]}", flush=True)
        return False
    inspected = subprocess.run([cli, "inspect", folder, "--json"], capture_output=True, check=True)
    ours, theirs = json.loads(inspected.stdout)["parameters"], parameters_in_transformers(folder)
    verdict = (
        "with no class to compare" if theirs is None else "as in transformers" if ours == theirs else f"NOT {theirs}"
    )
    print(f"{folder.name}: {seconds:.2f} s, {ours} parameters, {verdict}", flush=True)
    return seconds < MOST_SECONDS and theirs in {None, ours}


def main() -> None:
    cli, parent = sys.argv[1:]
    results = [check(cli, config.parent) for config in sorted(Path(parent).glob("*/config.json"))]
    print(f"{sum(results)} of {len(results)} are planned in under {MOST_SECONDS} s, with the right count.")


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    main()
