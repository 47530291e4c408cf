"""What a real model answers once it is quantised, beside llama.cpp."""

import json
import tempfile
import time
from pathlib import Path

from harness import CLI, HERE, Bench, CaseError, Figures, run_process, show_target
from speed import ON_THE_CPU

MIB = 2**20
TEXTS = HERE.parent / "fixtures/tokenizers/texts.json"
QUESTION, ANSWER = "What is the capital of France?", "Paris"


def llama_cpp_source(bench: Bench) -> Path:
    """Downloads it once for all cases."""
    folder = bench.folder / "llama.cpp"
    if not folder.exists():
        folder.symlink_to(bench.peer("llama.cpp source", folder=str(bench.folder / "source"))["source"])
    return folder


def compare_tokenizers(bench: Bench, file: Path) -> None:
    ours = run_process(CLI.with_name("tokenizer_bench"), file, TEXTS)
    theirs = bench.peer("llama.cpp tokenize", file=str(file), texts=str(TEXTS))
    same = [a == b for a, b in zip(ours["token_ids"], theirs["token_ids"], strict=True)]
    show_target(f"{file.name}: texts with llama.cpp's ids", sum(same) / len(same), at_least=1)
    stops = "the same" if ours["stop_tokens"] == theirs["stop_tokens"] else "OTHER"
    print(f"    It loads in {ours['loading_seconds']:.2f} s, and stops at {stops} tokens.")


def gguf_tokenizers(bench: Bench) -> None:
    """the 1,000 test strings with each real vocabulary that llama.cpp tests itself on: a check"""
    print("\nThe vocabularies in llama.cpp's source")
    for file in sorted(llama_cpp_source(bench).glob("models/*.gguf")):
        try:
            compare_tokenizers(bench, file)
        except CaseError as error:
            if "--input-ids" not in str(error):
                raise
            print(f"  {file.name} is refused: {str(error).rsplit('.gguf: ', maxsplit=1)[-1].strip()}")


def check_answer(bench: Bench, file: str, budget: int) -> None:
    flags = ("--chat", "--prompt", QUESTION, "--max-new-tokens", 32, "--max-memory", f"0=0,cpu={budget}")
    run = bench.cli("run", file, *flags)
    print(f"  Within {budget // MIB} MiB it says {run['text'].split(QUESTION)[-1]!r}, ended by {run['stop_reason']}.")
    show_target(f"the answer names {ANSWER}", ANSWER in run["text"], at_least=1)
    resident = run["resident_bytes"] - bench.idle_bytes
    show_target("peak resident memory less the idle engine's, against the budget", resident / budget, at_most=1)


def manual() -> str:
    """Pages of this project's manual, which is English that no model was trained on."""
    pages = ("lanes", "planning", "architecture", "gpus")
    return "\n".join((HERE.parents[1] / f"docs/{page}.md").read_text(encoding="utf-8") for page in pages)


def ids_of_manual(bench: Bench, file: str, folder: Path) -> list[int]:
    (folder / "manual.json").write_text(json.dumps([manual()]))
    ids: list[int] = bench.peer("llama.cpp tokenize", file=file, texts=str(folder / "manual.json"))["token_ids"][0]
    return ids


def compare_logits(bench: Bench, files: Figures, folder: Path) -> None:
    """Perplexity needs the longer text: over 1,024 tokens, llama.cpp's own rounding moves it by about 0.7%."""
    ids = ids_of_manual(bench, files["q4_k_m"], folder)
    long, short = (ids[: 32 if bench.simulates else count] for count in (4096, 1024))
    theirs = (("their Q4_K_M", "q4_k_m", long), ("their Q4_K", "q4_k", short), ("their F16", "f16", short))
    for name, file, text in theirs:
        bench.peer("llama.cpp logits", file=files[file], ids=text, target=f"{folder}/{name}.safetensors")
    for name, file, text, flags in (
        ("our Q4_K_M", "q4_k_m", long, ()),
        ("our exact Q4_K_M", "q4_k_m", short, ("--exact", "--dtype", "float32")),
        ("our q4_k", "original", short, ("--store-as", "q4_k")),
    ):
        reading = ("--input-ids", ",".join(map(str, text)), "--max-new-tokens", 0)
        bench.cli("run", files[file], *reading, "--outputs", folder / f"{name}.safetensors", *ON_THE_CPU, *flags)
    references = dict.fromkeys(("our Q4_K_M", "their Q4_K_M"), "our exact Q4_K_M")
    references |= dict.fromkeys(("our q4_k", "their Q4_K"), "their F16")
    judged = bench.peer("judge logits", folder=str(folder), ids=long, references=references)
    print(f"  {'':20}{'tokens':>8}{'perplexity':>12}{f'KL over {len(short)}':>14}")
    for name, reference in references.items():
        own = judged[name]
        print(f"  {name:20}{own['tokens']:8}{own['perplexity']:12.3f}{own['divergence']:14.5f} from {reference}")

    def ratio(ours: str, peers: str, figure: str) -> float:
        return float(judged[ours][figure] / judged[peers][figure])

    gap = abs(ratio("our Q4_K_M", "their Q4_K_M", "perplexity") - 1)
    show_target("perplexity's distance from llama.cpp's, as a share", gap, at_most=0.01)
    fast = ratio("our Q4_K_M", "their Q4_K_M", "divergence")
    show_target("KL from the exact path, against llama.cpp's", fast, at_most=1)
    show_target("KL of our q4_k, against llama.cpp's Q4_K", ratio("our q4_k", "their Q4_K", "divergence"), at_most=1.1)


def check_quality(bench: Bench, model: str, budget: int) -> None:
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        files = {name: f"{folder}/{name}.gguf" for name in ("f16", "q4_k_m", "q4_k")}
        files["original"] = original = bench.peer("download", model=model)["folder"]
        source = str(llama_cpp_source(bench))
        bench.peer("llama.cpp convert", original=original, source=source, kind="f16", file=files["f16"])
        for name in ("q4_k_m", "q4_k"):
            bench.peer("llama.cpp quantise", file=files["f16"], target=files[name], is_pure=name == "q4_k")
        print(f"\n{model}, converted and quantised by llama.cpp")
        compare_tokenizers(bench, Path(files["q4_k_m"]))
        check_answer(bench, files["q4_k_m"], budget)
        compare_logits(bench, files, Path(folder))


def gguf_quality(bench: Bench) -> None:
    """SmolLM2-1.7B as Q4_K_M and as q4_k: its answer, ids, perplexity and KL; downloads 3.4 GB"""
    check_quality(bench, "HuggingFaceTB/SmolLM2-1.7B-Instruct", 600 * MIB)


def gguf_small(bench: Bench) -> None:
    """the same with SmolLM2-135M, whose narrow rows take 5-bit types in place of most 4-bit ones"""
    check_quality(bench, "HuggingFaceTB/SmolLM2-135M-Instruct", 128 * MIB)


def mix(bench: Bench) -> None:
    """SmolLM2-360M in the mix that loses least, against llama.cpp's Q4_K_M of the same size, on other text"""
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        original = bench.peer("download", model="HuggingFaceTB/SmolLM2-360M-Instruct")["folder"]
        f16, q4_k_m, project = (f"{folder}/{name}" for name in ("f16.gguf", "q4_k_m.gguf", "mix.layerlane"))
        bench.peer("llama.cpp convert", original=original, source=str(llama_cpp_source(bench)), kind="f16", file=f16)
        bench.peer("llama.cpp quantise", file=f16, target=q4_k_m, is_pure=False)
        size = bench.peer("llama.cpp tensor bytes", file=q4_k_m)["bytes"]
        began = time.monotonic()
        sample = HERE.parents[1] / "docs/remote.md"
        chosen = bench.cli("quality", original, "--prompt-file", sample, "--size", size, "-o", project)
        print(f"\nSmolLM2-360M-Instruct, measured on {chosen['tokens']} tokens in {time.monotonic() - began:.0f} s")

        ids = ids_of_manual(bench, f16, Path(folder))[:1024]
        for name, file in (("F16", f16), ("Q4_K_M in llama.cpp", q4_k_m)):
            bench.peer("llama.cpp logits", file=file, ids=ids, target=f"{folder}/{name}.safetensors")
        reading = ("--input-ids", ",".join(map(str, ids)), "--max-new-tokens", 0, *ON_THE_CPU)
        sizes = {"the mix": chosen["mix"]["bytes"], "Q4_K_M in llama.cpp": size, "Q4_K_M in Layerlane": size}
        for name, model in (("the mix", project), ("Q4_K_M in Layerlane", q4_k_m)):
            bench.cli("run", model, *reading, "--outputs", f"{folder}/{name}.safetensors")
        judged = bench.peer("judge logits", folder=folder, ids=ids, references=dict.fromkeys(sizes, "F16"))
        for name, weights in sizes.items():
            print(f"  {name:22}{weights / MIB:8.1f} MiB   KL from llama.cpp's F16 {judged[name]['divergence']:.4f}")
        print(f"  On the text that it was chosen on, the mix was expected to lose {chosen['mix']['loss']:.4f}.")
        show_target("the mix's size, against Q4_K_M's", sizes["the mix"] / size, at_most=1)
        best = min(judged[name]["divergence"] for name in sizes if name != "the mix")
        show_target("its KL, against the lower of Q4_K_M's two", judged["the mix"]["divergence"] / best, at_most=1)
