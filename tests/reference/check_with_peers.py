"""Check the built command line against the programs that take its output. Run by hand.

usage: check_with_peers.py [save] [adapters] [graphs] [large] [llama.cpp] [limits]

`large` writes 13 GB to the temporary folder, and `llama.cpp` needs its llama-bench and llama-fit-params on the PATH.
"""

import json
import os
import re
import shlex
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent.parent
CHECKPOINTS = ROOT / "tests/fixtures/checkpoints"
CLI = ROOT / "build/bin/layerlane-cli"


def cli(*arguments: Any) -> str:
    return subprocess.run([CLI, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def check_save(scratch: Path) -> None:
    """transformers loads what is saved, with nothing missing or left over and with equal tensors."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()

    def load(source: Any, **options: Any) -> dict[str, Any]:
        classes = transformers.AutoConfig.from_pretrained(source).architectures or ["AutoModelForCausalLM"]
        model, report = getattr(transformers, classes[0]).from_pretrained(source, output_loading_info=True, **options)
        assert not any(report.values()), report
        return dict(model.state_dict())

    forms = ["files/views.pt", "files/lightning.ckpt", "files/fsdp.pt", "sharded_bin", "offload"]
    twins: dict[Any, Any] = {CHECKPOINTS / name: CHECKPOINTS / "plain" for name in forms}
    twins |= {CHECKPOINTS / name: CHECKPOINTS / name for name in ("gemma", "bitsandbytes", "fp8")}
    twins |= {folder: folder for folder in sorted((ROOT / "tests/fixtures/models").iterdir())}
    twins |= {"openai-community/gpt2": "openai-community/gpt2"}
    count = 0
    for source, twin in twins.items():
        is_real = isinstance(source, str)
        options = {"device_map": "cpu"} if str(source).endswith("bitsandbytes") else {}
        for file_format in ("safetensors", "torch"):
            for dtype, shard in ((None, "100MB" if is_real else "3KB"), ("bfloat16", "5GB")):
                out = scratch / f"saved-{(count := count + 1)}"
                flags = ["--dtype", dtype] if dtype else []
                cli("save", source, "-o", out, "--format", file_format, "--max-shard-size", shard, *flags)
                expected, found = load(twin, dtype=dtype or "auto", **options), load(out, **options)
                assert expected.keys() == found.keys(), source
                for name, tensor in expected.items():
                    # transformers does not convert a quantised checkpoint as it loads it.
                    if dtype and tensor.dtype == torch.float32 and not name.endswith("SCB"):
                        tensor = tensor.bfloat16()
                    assert tensor.dtype == found[name].dtype and torch.equal(tensor, found[name]), (source, name)
                for archive in out.glob("*.bin"):
                    assert zipfile.ZipFile(archive).testzip() is None
                if is_real:
                    assert transformers.AutoTokenizer.from_pretrained(out)("Hello world").input_ids == [15496, 995]
    cli("save", CHECKPOINTS / "small/dtypes.safetensors", "-o", scratch / "types", "--format", "torch")
    typed = torch.load(scratch / "types/pytorch_model.bin", weights_only=True)
    assert all(
        t.dtype == getattr(torch, name)
        and torch.equal(t.view(torch.uint8), torch.tensor([[1, 2, 4]]).to(t.dtype).view(torch.uint8))
        for name, t in typed.items()
    )
    print(f"save: {count} folders load with equal tensors, and {len(typed)} dtypes in torch.load")


def check_adapters(scratch: Path) -> None:
    """What is saved, and what the Python export builds with layers on the disk, gives peft's logits."""
    import torch
    import transformers
    from safetensors.torch import load_file

    transformers.logging.disable_progress_bar()
    count = 0
    for name in ("plain", "biases", "conv1d", "tied_tables", "own_head", "more_tokens", "classifier"):
        adapter = ROOT / "tests/fixtures/adapters" / name
        config = json.loads((adapter / "adapter_config.json").read_text())
        source = [ROOT / "tests/fixtures/models" / config["base_model_name_or_path"], "--adapter", adapter]
        out = scratch / name
        cli("save", *source, "--merge-adapter", "-o", out / "merged")
        model_class = getattr(transformers, json.loads((out / "merged/config.json").read_text())["architectures"][0])
        models = {"merged": model_class.from_pretrained(out / "merged")}
        sources = {"exported": source}
        if name != "more_tokens":
            cli("save", *source, "-o", out / "kept")
            models["kept"] = model_class.from_pretrained(out / "kept")
            sources["kept and exported"] = [out / "kept"]
        layers = {"conv1d": "transformer.h", "classifier": "roberta.encoder"}.get(name, "model.layers")
        (out / "map.json").write_text(json.dumps({"": "cpu", layers: "disk"}))
        for way, arguments in sources.items():
            code = cli("export", *arguments, "--to", "python", "--device-map", out / "map.json")
            names: dict[str, Any] = {}
            exec(code.replace('"offload"', json.dumps(str(out / way))), names)
            models[way] = names["model"]
        expected = load_file(adapter / "expected.safetensors")
        for way, model in models.items():
            logits = model.eval()(input_ids=expected["input_ids"]).logits
            assert torch.allclose(logits, expected["logits"], atol=1e-4), (name, way)
            count += 1
    print(f"adapters: {count} saved or exported models give peft's logits")


def check_graphs(scratch: Path) -> None:
    """Real models that a plain torch.export.save wrote give Python's outputs, on the CPU, the disk and two GPUs."""
    import torch
    import transformers
    from PIL import Image
    from safetensors.torch import load_file, save_file

    torch.set_grad_enabled(False)
    picture = Image.open(ROOT / "tests/fixtures/hub/clock.png")
    archive, given, taken, placed = (
        scratch / name for name in ("m.pt2", "in.safetensors", "out.safetensors", "m.json")
    )
    for name, kind, blocks in (
        ("microsoft/resnet-50", transformers.AutoModelForImageClassification, "resnet.encoder.stages"),
        ("facebook/dinov2-small", transformers.AutoModel, "encoder.layer"),
    ):
        model = kind.from_pretrained(name)
        inputs = dict(transformers.AutoImageProcessor.from_pretrained(name)(picture, return_tensors="pt"))
        inputs["pixel_values"] = inputs["pixel_values"].contiguous()
        torch.export.save(torch.export.export(model, (), inputs), archive)
        save_file(inputs, given)
        expected = model(**inputs)
        for label, device_map, tolerance in (
            ("CPU", {"": "cpu"}, 1e-5),
            ("disk", {"": "disk"}, 1e-5),
            ("two simulated GPUs", {"": 0, f"{blocks}.1": 1, f"{blocks}.2": "disk", f"{blocks}.3": 1}, 1e-4),
        ):
            placed.write_text(json.dumps(device_map))
            flags = ["--device-map", placed, "--simulate-gpus", "1GiB,1GiB", "--threads", torch.get_num_threads()]
            cli("run", archive, "--inputs", given, "--outputs", taken, *flags)
            outputs = load_file(taken)
            difference = max(float((outputs[key] - tensor).abs().max()) for key, tensor in expected.items())
            print(f"graphs: {name}, {label}: {difference:.2g}")
            assert difference <= tolerance


def check_large(scratch: Path) -> None:
    """A tensor over 4 GB, and one that lies past it, go from torch.save to us and back."""
    import torch

    big = torch.arange(251, dtype=torch.uint8).repeat(17_500_000)
    tensors = {"big": big, "last": torch.arange(6.0).view(2, 3).t()}
    for is_zip in (True, False):
        torch.save(tensors, scratch / "big.pt", _use_new_zipfile_serialization=is_zip)
        cli("save", scratch / "big.pt", "-o", scratch / "out", "--format", "torch")
        found = torch.load(scratch / "out/pytorch_model.bin", weights_only=True, mmap=True)
        assert all(torch.equal(found[name], tensor) for name, tensor in tensors.items())
    torch.save(
        {f"model.layers.{n // 2000}.mlp.experts.{n % 2000}.up_proj.weight": torch.ones(1, 1) for n in range(200_000)},
        scratch / "many.pt",
    )
    assert json.loads(cli("inspect", scratch / "many.pt", "--json"))["parameters"] == 200_000
    print(
        f"large: 200,000 tensors in one pickle, and {big.numel()} bytes in one tensor, from both of PyTorch's formats"
    )


def check_llama_cpp(scratch: Path) -> None:
    """llama.cpp takes the arguments, and its own matcher moves just the tensors that the plan puts on the GPU."""
    import sparse_ggufs

    on_gpu = ["blk.0.attn_q", "blk.2", "output_norm"]
    (scratch / "map.json").write_text(json.dumps(dict.fromkeys(on_gpu, 0) | {"": "cpu"}))
    tensors = json.loads((CHECKPOINTS / "gguf/facts.json").read_text())["llama.gguf"]
    expected = {name for name in tensors if any(name.startswith(f"{path}.") for path in on_gpu)}
    for name in ("llama.gguf", "split-00001-of-00003.gguf"):
        model = CHECKPOINTS / "gguf" / name
        words = shlex.split(
            cli("export", model, "--to", "llama.cpp", "--machine", "t4", "--device-map", scratch / "map.json")
        )
        assert sent_to_the_card(model, words) == expected
    print(f"llama.cpp: its matcher agrees with the plan on all {len(tensors)} tensors, single and split")
    for model in sparse_ggufs.write_all(scratch):
        compare_memory(model)


def ask_llama_cpp(command: list[str], model: Path, words: list[str]) -> str:
    """Its log of loading the model with those arguments, as a build without CUDA can take them."""
    own = [word for before, word in zip(["", *words], words, strict=False) if "-dev" not in (before, word)]
    own = [word.replace("=CUDA0", "=CPU") for word in own]
    whole = [*command, "-m", str(model), "-v", *own]
    result = subprocess.run(whole, check=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return result.stderr + result.stdout


def sent_to_the_card(model: Path, words: list[str]) -> set[str]:
    """Such a build knows only the CPU's buffer. So the rules are tried in turn, and each claims what it adds."""
    rules = words[words.index("-ot") + 1].split(",")
    claimed: dict[str, str] = {}
    for count, rule in enumerate(rules, 1):
        command = ["llama-bench", "-p", "4", "-n", "0", "-r", "1"]
        log = ask_llama_cpp(command, model, ["-ot", ";".join(rules[:count])])
        for tensor in re.findall(r"tensor (\S+) .*overridden", log):
            claimed.setdefault(tensor, rule)
    return {tensor for tensor, rule in claimed.items() if rule.endswith("=CUDA0")}


def compare_memory(model: Path) -> None:
    """The cache is within 1% of llama.cpp's, its buffer has room, and the card gets the weights that were planned."""
    import gguf

    flags = ["--machine", "rtx-3060", "--max-memory", "cpu=32GiB", "--context", "32768", "--strategy", "llama.cpp"]
    card = json.loads(cli("plan", model, "--json", *flags))["lanes"]["0"]
    words = shlex.split(cli("export", model, "--to", "llama.cpp", *flags))
    log = ask_llama_cpp(["llama-fit-params", "-fitp", "on"], model, words)
    cache = int(re.findall(r"^Host \d+ (\d+)", log, re.MULTILINE)[0])
    buffer = float(re.findall(r"compute buffer size = +([\d.]+)", log)[0])
    sizes = {tensor.name: int(tensor.n_bytes) for tensor in gguf.GGUFReader(model).tensors}
    rules = [rule.split("=") for rule in words[words.index("-ot") + 1].split(",")]
    places = {name: next((place for pattern, place in rules if re.search(pattern, name)), "CPU") for name in sizes}
    weights = sum(size for name, size in sizes.items() if places[name] == "CUDA0")
    # A tied head has no name of its own, and goes with the last layer.
    weights += 0 if "output.weight" in sizes else sizes["token_embd.weight"]
    ours = {key: card[f"{key}_bytes"] / 2**20 for key in ("weight", "cache", "working")}
    print(
        f"llama.cpp: {model.stem} on a 3060, ours and its own in MiB: cache {ours['cache']:.0f}, {cache};"
        f" buffer {ours['working']:.0f}, {buffer:.0f}; weights {ours['weight']:.0f}, {weights / 2**20:.0f}"
    )
    assert abs(ours["cache"] / cache - 1) < 0.01 and ours["working"] >= buffer
    assert abs(ours["weight"] * 2**20 / weights - 1) < 0.01


def oversized_files() -> Iterator[tuple[str, bytes]]:
    """Each is as costly as it can be while it stays under the other limits."""

    def safetensors(header: bytes) -> bytes:
        return struct.pack("<Q", len(header)) + header

    def legacy(program: bytes) -> bytes:
        return b"\x80\x02N.M\xe9\x03.}." + program + b"."

    def text(value: bytes) -> bytes:
        return struct.pack("<Q", len(value)) + value

    def entries(count: int, name: bytes = b"a.%d.w") -> bytes:
        entry = b'"' + name + b'":{"dtype":"U8","shape":[1],"data_offsets":[%d,%d]}'
        return safetensors(b"{" + b",".join(entry % (n, n, n + 1) for n in range(count)) + b"}") + bytes(count)

    yield "header-bytes.safetensors", safetensors(b"{" + b" " * 100_000_000)
    yield "tensors.safetensors", entries(400_002)
    yield "values.safetensors", safetensors(b'{"a":[' + b"[]," * 33_000_000)
    yield "nesting.safetensors", safetensors(b'{"a":' + b"[" * 99_000_000)
    yield "modules.safetensors", entries(20_000, b"%d" + b".a" * 60)
    yield "tensors.safetensors.index.json", b'{"weight_map":{' + b'"a":"b",' * 12_000_000
    yield "stack.pt", legacy(b"N" * 50_000_000)
    yield "containers.pt", legacy(b"}" * 50_000_000)
    yield "tuples.pt", legacy(b"N" + b"\x85" * 50_000_000)
    yield "steps.pt", legacy(b"N0" * 49_000_000)
    yield "sharing.pt", legacy(b")" + b"2\x86" * 60)
    yield "tensors.gguf", b"GGUF" + struct.pack("<IQQ", 3, 400_001, 0)
    yield (
        "header-bytes.gguf",
        b"GGUF" + struct.pack("<IQQ", 3, 0, 1) + text(b"a") + struct.pack("<IIQ", 9, 8, 2**40) + bytes(101_000_000),
    )
    yield "config-bytes.json", b"{" + b" " * 17_000_000 + b"}"
    yield "config-values.json", b'{"a":[' + b"{}," * 5_500_000
    yield "config-layers.json", b'{"model_type": "llama", "num_hidden_layers": 4097}'


def check_limits(scratch: Path) -> None:
    """Print the whole program's processor time and peak memory on refusing each, beside those for a tiny model."""

    def inspect(path: Path) -> tuple[int, float, float, str]:
        # GNU time, since a child of this process would inherit its peak.
        command = ["time", "-f", "%U %S %M", CLI, "inspect", path]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        lines = result.stderr.replace(f"{scratch}{os.sep}", "").splitlines()
        user, system, kibibytes = map(float, lines[-1].split())
        return result.returncode, user + system, kibibytes * 1024 / 1e6, lines[0][:110]

    print("limits: a tiny model takes {1:.2f} s and {2:.0f} MB".format(*inspect(CHECKPOINTS / "plain")))
    for name, contents in oversized_files():
        (scratch / name).write_bytes(contents)
        status, seconds, megabytes, message = inspect(scratch / name)
        (scratch / name).unlink()
        print(f"{seconds:5.2f} s {megabytes:4.0f} MB  {message}")
        assert status == 2, name


if __name__ == "__main__":
    checks = {
        "save": check_save,
        "adapters": check_adapters,
        "graphs": check_graphs,
        "large": check_large,
        "llama.cpp": check_llama_cpp,
        "limits": check_limits,
    }
    for chosen in sys.argv[1:] or checks:
        with tempfile.TemporaryDirectory() as folder:
            checks[chosen](Path(folder))
