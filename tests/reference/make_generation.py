"""Write what transformers generates under each rule of a generation config, and for long recordings."""

import json
import shutil
import tempfile
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from make_models import FIXTURES, randomised
from make_task_models import WHISPER, WHISPER_RULES
from safetensors.torch import load_file

FOLDER = FIXTURES / "generation"
NEW_TOKENS = 9
RATE = 16000
# A window of this model is 50 timestamps long, and they follow the other tokens.
TIMED_WHISPER = WHISPER | {"vocab_size": 53 + 51, "max_target_positions": 20}
TIMED_RULES = WHISPER_RULES | {"suppress_tokens": list(range(46, 52)), "begin_suppress_tokens": [45], "max_length": 20}

Settings = dict[str, Any]


def loaded(source: Path, settings: Settings, file: str, scratch: Path) -> Any:
    """Load a model as a user would, from a folder whose `file` has these settings added."""
    folder = scratch / "model"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(source, folder)
    stored = json.loads((folder / file).read_text()) if (folder / file).exists() else {}
    stored.pop("_from_model_config", None)
    (folder / "generation_config.json").unlink(missing_ok=True)
    (folder / file).write_text(json.dumps(stored | settings))
    config = transformers.AutoConfig.from_pretrained(folder)
    return getattr(transformers, config.architectures[0]).from_pretrained(folder)


def usual_inputs(source: Path) -> dict[str, torch.Tensor]:
    """Read the inputs of a model's other tests. A decoder's are kept with its outputs."""
    if (source / "inputs.safetensors").exists():
        return load_file(source / "inputs.safetensors")
    stored = load_file(source / "expected.safetensors")
    return {name: stored[name] for name in ("input_ids", "attention_mask")}


def generated(name: str, settings: Settings, scratch: Path, file: str = "generation_config.json") -> list[list[int]]:
    """Give each row of the model's usual inputs with its new tokens, up to its stop token."""
    source = FIXTURES / "models" / name
    model = loaded(source, settings, file, scratch)
    inputs = usual_inputs(source)
    output = model.generate(
        **inputs, max_new_tokens=NEW_TOKENS, do_sample=False, num_beams=1, return_dict_in_generate=True
    )
    given = 1 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
    stop = model.generation_config.eos_token_id
    return [row[: row.index(stop, given) + 1] if stop in row[given:] else row for row in output.sequences.tolist()]


def text_cases(name: str, scratch: Path) -> list[Settings]:
    """Aim each rule at what the model generates without it, so that each changes something."""
    plain = generated(name, {}, scratch)
    new = plain[0][-NEW_TOKENS:]
    unused = next(token for token in range(3, 50) if all(token not in row for row in plain))
    stops = {"eos_token_id": new[1]}
    changes: list[tuple[Settings, Settings]] = [
        ({}, {"repetition_penalty": 3.0}),
        ({}, {"repetition_penalty": 0.2}),
        ({}, {"encoder_repetition_penalty": 9.0}),
        ({"repetition_penalty": 0.2}, {"no_repeat_ngram_size": 1}),
        ({"repetition_penalty": 0.2}, {"no_repeat_ngram_size": 3}),
        ({"encoder_repetition_penalty": 9.0}, {"encoder_no_repeat_ngram_size": 1}),
        ({}, {"bad_words_ids": [new[1:3], [plain[1][-1]]]}),
        (stops, {"bad_words_ids": [[new[1]], [plain[1][-NEW_TOKENS]]]}),
        ({}, {"sequence_bias": [[[new[0], unused], 50.0], [[unused, unused + 1], 50.0], [[plain[1][-1]], -2.5]]}),
        (stops, {"min_new_tokens": 6}),
        (stops, {"min_length": len(plain[0]) - 3}),
        ({}, {"forced_eos_token_id": unused}),
        ({"eos_token_id": unused}, {"exponential_decay_length_penalty": [2, 2.5]}),
        ({}, {"suppress_tokens": new[:3]}),
        ({}, {"begin_suppress_tokens": new[:1]}),
    ]
    if name == "t5":
        changes += [
            ({}, {"forced_bos_token_id": unused}),
            ({}, {"decoder_start_token_id": unused}),
            ({"forced_bos_token_id": new[0]}, {"begin_suppress_tokens": new[1:2]}),
        ]
    cases = []
    for base, change in changes:
        sequences = generated(name, base | change, scratch)
        if sequences != generated(name, base, scratch):
            cases.append({"model": name, "settings": base | change, "sequences": sequences})
    return cases


def write_rule_cases(scratch: Path) -> None:
    cases = text_cases("llama", scratch) + text_cases("t5", scratch)
    others: list[tuple[str, Settings, str]] = [
        ("llama", {"repetition_penalty": 3.0, "no_repeat_ngram_size": 2}, "config.json"),
        ("llama", {"do_sample": True, "temperature": 5.0, "num_beams": 3}, "generation_config.json"),
        ("whisper", {"language": "French"}, "generation_config.json"),
        ("whisper", {"language": "<|de|>", "task": "translate"}, "generation_config.json"),
        ("whisper", {"task": "translate"}, "generation_config.json"),
        ("whisper", {"language": "en", "no_repeat_ngram_size": 2, "repetition_penalty": 1.5}, "generation_config.json"),
    ]
    for name, settings, file in others:
        sequences = generated(name, settings, scratch, file)
        cases.append({"model": name, "file": file, "settings": settings, "sequences": sequences})
    write_rows(FOLDER / "rules.json", cases)


def write_sound(path: Path, seconds: float) -> np.ndarray:
    """Write notes that grow louder, so that a window which is scaled on its own comes out wrong."""
    time = np.arange(int(seconds * RATE)) / RATE
    pitch = 200 + 700 * (np.floor(time * 5 + seconds * 10) * 7 % 9)
    samples = (np.sin(2 * np.pi * pitch * time) * 30000 * 0.03 ** (1 - time / seconds)).astype("<i2")
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return samples / np.float32(32768)


def write_recordings(scratch: Path) -> None:
    torch.manual_seed(3)
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**TIMED_WHISPER))
    model = randomised(model.eval())
    model.generation_config = transformers.GenerationConfig(**TIMED_RULES)
    model.save_pretrained(FOLDER / "whisper")
    extractor = transformers.WhisperFeatureExtractor(feature_size=10, chunk_length=1)
    sounds = {name: write_sound(FOLDER / name, seconds) for name, seconds in (("long.wav", 2.57), ("short.wav", 0.6))}
    # These biases make a random model write text between its timestamps, and end some windows by itself.
    wordy = {"sequence_bias": [[[token], 2.0] for token in range(0, 45, 2)] + [[[45], 3.0]]}
    cases = []
    for sound, settings in [
        ("long.wav", {}),
        ("long.wav", wordy),
        ("long.wav", wordy | {"language": "german", "max_initial_timestamp_index": 3, "no_repeat_ngram_size": 1}),
        ("long.wav", {"sequence_bias": [[[45], 30.0]], "min_new_tokens": 3}),
        ("short.wav", wordy | {"return_timestamps": True}),
    ]:
        model = loaded(FOLDER / "whisper", settings, "generation_config.json", scratch)
        whole = {"truncation": False, "padding": "longest"} if sound == "long.wav" else {}
        features = extractor(sounds[sound], sampling_rate=RATE, return_tensors="pt", **whole).input_features
        cases.append({"sound": sound, "settings": settings, "tokens": model.generate(features)[0].tolist()})
    write_rows(FOLDER / "recordings.json", cases)


def write_rows(path: Path, rows: list[Settings]) -> None:
    path.write_text("[\n" + ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows) + "\n]\n")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        write_rule_cases(Path(temporary))
        write_recordings(Path(temporary))
