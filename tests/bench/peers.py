"""Run one peer, or measure the machine, in a process of its own: peers.py NAME SETTINGS_JSON. Prints JSON."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llama_tools

Figures = dict[str, Any]


def report(figures: Figures) -> None:
    print(json.dumps(figures), flush=True)


def generate(
    step: Callable[[list[int]], int], prompt: list[int], new_tokens: int, tell: Callable[[Figures], None] = report
) -> Figures:
    """Time a greedy generation, as `layerlane-cli run` does.

    Each step is reported as it begins and as it ends, so that a peer killed at its time limit still has figures.
    """
    ids = prompt
    for _ in range(new_tokens):
        tell({"began_at": time.monotonic()})
        start = time.perf_counter()
        ids = [step(ids)]
        tell({"seconds": time.perf_counter() - start, "token": ids[0]})
    return {}


def accelerate(
    folder: str, prompt: list[int], new_tokens: int, threads: int, placement: Figures, warm: bool = False
) -> Figures:
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    torch.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as offload, torch.inference_mode():
        model = AutoModelForCausalLM.from_pretrained(folder, offload_folder=offload, **placement)
        cache = DynamicCache()
        device = model.device if model.device.type == "cuda" else None

        def step(ids: list[int]) -> int:
            tokens = torch.tensor([ids], device=device)
            return int(model(tokens, past_key_values=cache, logits_to_keep=1).logits.argmax())

        if warm:
            generate(step, prompt, new_tokens, tell=lambda _: None)
            cache = DynamicCache()
        return generate(step, prompt, new_tokens)


def llama_cpp(folder: str, prompt: list[int], new_tokens: int, threads: int, repacks: bool = True) -> Figures:
    """With its default settings. Repacked weights are copies, so a model that does not fit has to do without."""
    import llama_cpp as api
    import numpy as np

    api.llama_backend_init()
    loading = api.llama_model_default_params()
    loading.use_extra_bufts = repacks
    model = api.llama_model_load_from_file(f"{folder}/model.gguf".encode(), loading)
    settings = api.llama_context_default_params()
    settings.n_ctx = len(prompt) + new_tokens
    settings.n_batch = max(settings.n_batch, len(prompt))
    settings.n_threads = settings.n_threads_batch = threads
    context = api.llama_init_from_model(model, settings)
    vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def step(ids: list[int]) -> int:
        tokens = (ctypes.c_int32 * len(ids))(*ids)
        if api.llama_decode(context, api.llama_batch_get_one(tokens, len(ids))) != 0:
            sys.exit("llama.cpp could not decode.")
        return int(np.ctypeslib.as_array(api.llama_get_logits_ith(context, -1), (vocabulary,)).argmax())

    return generate(step, prompt, new_tokens)


def run_snippets(snippets: list[str], prompt: list[int], new_tokens: int, threads: int) -> Figures:
    """Generate with the model that each exported snippet loads."""
    import torch

    torch.set_num_threads(threads)
    sequences = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for snippet in snippets:
            names: dict[str, Any] = {}
            exec(snippet, names)
            if hasattr(names["model"].config, "num_experts_per_tok"):
                names["model"].set_experts_implementation("eager")  # The default refuses tiny widths.
            if names["model"].config.model_type == "gemma2":
                names["model"].set_attn_implementation("eager")  # The default leaves out the cap on scores.
            generated = names["model"].generate(torch.tensor([prompt]), max_new_tokens=new_tokens, do_sample=False)
            sequences.append(generated[0].tolist())
    return {"token_ids": sequences}


def write_random(folder: str, kind: str, config: Figures, dtype: str, threads: int) -> Figures:
    """Save a model as transformers starts it off."""
    import torch
    import transformers

    torch.set_num_threads(threads)
    torch.manual_seed(1)
    model = getattr(transformers, kind).from_config(transformers.AutoConfig.for_model(**config), dtype=dtype)
    model.save_pretrained(folder)
    os.sync()
    return {}


def write_padded(file: str, lengths: list[int], width: int, threads: int) -> Figures:
    import torch
    from safetensors.torch import save_file

    torch.set_num_threads(threads)
    mask = (torch.arange(width) < torch.tensor(lengths)[:, None]).long()
    save_file({"input_ids": (torch.arange(width) + 1000) * mask, "attention_mask": mask}, file)
    return {}


def export_with_helper(folder: str, threads: int) -> Figures:
    import torch

    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "resources"))
    import layerlane_export

    torch.set_num_threads(threads)
    layerlane_export.export_pretrained(folder)
    return {}


def uncached_in_float32(folder: str, threads: int) -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, use_cache=False)


def export_plainly(folder: str, prompt: list[int], target: str, threads: int) -> Figures:
    import torch
    from safetensors.torch import save_file

    inputs = {"input_ids": torch.tensor([prompt])}
    torch.export.save(torch.export.export(uncached_in_float32(folder, threads), (), inputs), f"{target}/model.pt2")
    save_file(inputs, f"{target}/inputs.safetensors")
    os.sync()
    return {}


def one_pass(folder: str, prompt: list[int], file: str, threads: int) -> Figures:
    """Time the second of two passes, and save its logits."""
    import torch
    from safetensors.torch import save_file

    model, ids = uncached_in_float32(folder, threads), torch.tensor([prompt])
    with torch.inference_mode():
        model(ids)
        start = time.perf_counter()
        logits = model(ids).logits
        seconds = time.perf_counter() - start
    save_file({"logits": logits}, file)
    return {"prefill_seconds": seconds}


def distance(files: list[str], threads: int) -> Figures:
    import torch
    from safetensors.torch import load_file

    torch.set_num_threads(threads)
    first, second = (load_file(file)["logits"] for file in files)
    return {"difference": float((first - second).abs().max()), "largest": float(second.abs().max())}


def best_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(8))


def beside_a_full_card(free: int, commands: list[list[str]], threads: int) -> Figures:
    """Fill the GPU until only `free` bytes are left, and watch how much of that each command takes."""
    import torch

    torch.set_num_threads(threads)
    filler = torch.empty(torch.cuda.mem_get_info()[0] - free, dtype=torch.uint8, device="cuda")
    runs = []
    for command in commands:
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            least = before = torch.cuda.mem_get_info()[0]
            process = subprocess.Popen(command, stdout=output, stderr=errors)
            while process.poll() is None:
                least = min(least, torch.cuda.mem_get_info()[0])
                time.sleep(0.005)
            output.seek(0)
            errors.seek(0)
            result = {"error": errors.read()} if process.returncode else json.load(output)
        runs.append(result | {"taken_bytes": before - least})
    del filler
    return {"runs": runs}


def limits(threads: int) -> Figures:
    """What plain PyTorch gets out of this machine."""
    import torch

    torch.set_num_threads(threads)
    large, square = torch.ones(2**28), torch.ones(2048, 2048)
    figures = {
        "memory_bytes_per_second": large.nbytes / best_seconds(large.sum),
        "operations_per_second": 2 * 2048**3 / best_seconds(lambda: square @ square),
    }
    if torch.cuda.is_available():
        pinned, target = large.pin_memory(), large.cuda()
        figures["pinned_bytes_per_second"] = large.nbytes / best_seconds(lambda: target.copy_(pinned))
    return figures


if __name__ == "__main__":
    jobs: dict[str, Callable[..., Figures]] = {
        "accelerate": accelerate,
        "llama.cpp": llama_cpp,
        "llama.cpp source": llama_tools.fetch_source,
        "download": llama_tools.download,
        "llama.cpp convert": llama_tools.convert,
        "llama.cpp quantise": llama_tools.quantise,
        "llama.cpp tensor bytes": llama_tools.tensor_bytes,
        "llama.cpp tokenize": llama_tools.tokenize,
        "llama.cpp logits": llama_tools.save_logits,
        "judge logits": llama_tools.judge_logits,
        "snippets": run_snippets,
        "write": write_random,
        "padded": write_padded,
        "helper": export_with_helper,
        "export": export_plainly,
        "one pass": one_pass,
        "distance": distance,
        "limits": limits,
        "full card": beside_a_full_card,
    }
    report(jobs[sys.argv[1]](**json.loads(sys.argv[2])))
