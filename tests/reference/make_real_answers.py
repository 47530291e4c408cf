"""Write what transformers answers with real models to tests/fixtures/hub/answers.json. Needs flite."""

import json
import subprocess
from typing import Any

import soundfile
import torch
import transformers
from make_models import FIXTURES
from PIL import Image, ImageDraw

SPEECH = "hub/speech.wav"
PICTURE = "hub/clock.png"


def write_speech() -> None:
    subprocess.run(["flite", "-voice", "rms", "-t", "The weather is nice today.", FIXTURES / SPEECH], check=True)


def write_picture() -> None:
    picture = Image.new("RGB", (300, 260), "lightblue")
    pen = ImageDraw.Draw(picture)
    pen.ellipse((40, 20, 260, 240), fill="white", outline="black", width=8)
    for hour in range(12):
        pen.arc((56, 36, 244, 224), 30 * hour - 2, 30 * hour + 2, fill="black", width=16)
    pen.line((150, 55, 150, 130, 200, 160), fill="black", width=6)
    picture.save(FIXTURES / PICTURE, optimize=True)


def choices(results: list[dict[str, Any]]) -> list[list[Any]]:
    return [[result.get("label") or result["token_str"].strip(), result["score"]] for result in results]


def one_pass(task: str, model: str, prompts: list[str]) -> dict[str, Any]:
    pipeline = transformers.pipeline(task, model)
    mask = pipeline.tokenizer.mask_token
    answers = [choices(pipeline(prompt.replace("[MASK]", mask), top_k=5)) for prompt in prompts]
    return {"prompts": prompts, "answers": answers}


def classify_picture(name: str) -> dict[str, Any]:
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    top = model(**processor(Image.open(FIXTURES / PICTURE), return_tensors="pt")).logits[0].softmax(0).topk(5)
    labels = [model.config.id2label[index] for index in top.indices.tolist()]
    return {"file": PICTURE, "answers": [list(zip(labels, top.values.tolist(), strict=True))]}


def transform(name: str, prompts: list[str]) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    rows = [model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=32)[0] for prompt in prompts]
    return {"prompts": prompts, "texts": [tokenizer.decode(row, skip_special_tokens=True) for row in rows]}


def transcribe(name: str) -> dict[str, Any]:
    processor = transformers.AutoProcessor.from_pretrained(name)
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name)
    samples, rate = soundfile.read(FIXTURES / SPEECH)
    rows = model.generate(**processor(samples, sampling_rate=rate, return_tensors="pt"), max_new_tokens=32)
    return {"file": SPEECH, "texts": processor.batch_decode(rows, skip_special_tokens=True)}


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    write_speech()
    write_picture()
    masked = ["The capital of France is [MASK].", "After the long walk home she drank a glass of [MASK], and slept."]
    reviews = ["A warm, funny and quietly moving film.", "It has its moments, though I would not sit through it twice."]
    tasks = ["translate English to German: The house is wonderful.", "Answer the question: what colour is the sky?"]
    sentiment = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    found = {
        "google-bert/bert-base-uncased": one_pass("fill-mask", "google-bert/bert-base-uncased", masked),
        "FacebookAI/roberta-base": one_pass("fill-mask", "FacebookAI/roberta-base", masked),
        sentiment: one_pass("text-classification", sentiment, reviews),
        "google/flan-t5-small": transform("google/flan-t5-small", tasks),
        "google/vit-base-patch16-224": classify_picture("google/vit-base-patch16-224"),
        "openai/whisper-tiny": transcribe("openai/whisper-tiny"),
    }
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in found.items()]
    (FIXTURES / "hub/answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
