"""Write the finest keys that a device map can have for each model in tests/fixtures/models to module_names.json."""

import json
from pathlib import Path

import torch
import transformers

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"


def names_in(folder: Path) -> dict[str, str]:
    config = transformers.AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        model = getattr(transformers, config.architectures[0])(config)
    tensors = list(model.state_dict())
    leaves = [path for path, module in model.named_modules(remove_duplicate=False) if not list(module.children())]
    weightless = [path for path in leaves if not any(name.startswith(path + ".") for name in tensors)]
    buffers = [name for name, _ in model.named_buffers() if name not in tensors]
    return {"tensors": " ".join(tensors), "weightless": " ".join(weightless + buffers)}


def main() -> None:
    names = {folder.name: names_in(folder) for folder in sorted((FIXTURES / "models").iterdir())}
    (FIXTURES / "module_names.json").write_text(json.dumps(names, indent=1) + "\n")


if __name__ == "__main__":
    main()
