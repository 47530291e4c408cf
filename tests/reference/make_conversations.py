"""Write the fixtures of conversations: what transformers answers and renders, and a model that follows a script."""

import itertools
import json
from typing import Any

import torch
import transformers
from make_text import FIXTURES, write_rows

CHAT = FIXTURES / "chat"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a brief assistant."
QUESTIONS = ["What is the capital of France?", "And of Japan?", "Tell me about the larger of the two, in détail."]
NEW_TOKENS = 40


def three_turns() -> dict[str, Any]:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    messages = [{"role": "system", "content": SYSTEM}]
    turns = []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        length = prompt["input_ids"].shape[1]
        ids = model.generate(**prompt, max_new_tokens=NEW_TOKENS)[0, length:].tolist()
        answer = tokenizer.decode(ids, skip_special_tokens=True)
        messages.append({"role": "assistant", "content": answer})
        turns.append({"question": question, "prompt_tokens": length, "token_ids": ids, "answer": answer})
    return {"model": SMOLLM2, "system": SYSTEM, "max_new_tokens": NEW_TOKENS, "turns": turns}


TOOL_TEMPLATE = (
    "{% for tool in tools %}{{ tool | tojson }}{{ tool.function.parameters.properties.days.maximum + 1 }}{% endfor %}"
    "{{ enable_thinking is false }}{% for m in messages %}[{{ m.role }} {{ m.keys() | list }}]{{ m.reasoning_content }}"
    "{{ m.content }}{% for call in m.tool_calls %}{{ call.id }}{{ call.function | tojson }}"
    "{{ call.function.arguments.city }}{% endfor %}{{ m.tool_call_id }}{% endfor %}"
)


def tools_rendered() -> dict[str, Any]:
    properties = {"city": {"type": "string", "default": None}, "days": {"maximum": 7, "multipleOf": 0.5}}
    function = {"name": "weather", "description": 'The "météo"', "parameters": {"properties": properties}}
    tools = [{"type": "function", "function": function}]

    def messages(arguments: Any) -> list[dict[str, Any]]:
        call = {"id": "abc123XYZ", "type": "function", "function": {"name": "weather", "arguments": arguments}}
        return [
            {"role": "user", "content": "Rain?"},
            {"role": "assistant", "content": "", "reasoning_content": "Ask.", "tool_calls": [call]},
            {"role": "tool", "content": "Dry", "tool_call_id": "abc123XYZ"},
        ]

    arguments = {"city": "Zürich", "days": 2}
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    text = tokenizer.apply_chat_template(
        messages(arguments), tools=tools, chat_template=TOOL_TEMPLATE, tokenize=False, enable_thinking=False
    )
    request = {"messages": messages(json.dumps(arguments)), "tools": tools, "reasoning_effort": "none"}
    return {"template": TOOL_TEMPLATE, "request": request, "text": text}


# The template ends a prompt with a cue, and biases then lead the model from each token of that script to the next.
SCRIPTS = [
    ["<greet>", "Hello", " there", ",", " café", ".", "<|end|>"],
    ["<ponder>", "<think>", "\nHm", "...\n", "</think>", "\n\nYes", "<|end|>"],
    ["<call>", "Asking", "[TOOL_CALLS]", "weather", "[ARGS]", '{"city": ', '"Paris"}']
    + ["<tool_call>", '{"name": "clock", ', '"arguments": {}}', "</tool_call>", "<|end|>"],
    ["<sing>", " la", " la"],
]
SPECIAL = ["<|end|>", "<think>", "</think>", "[TOOL_CALLS]", "[ARGS]"] + [script[0] for script in SCRIPTS]
SCRIPTED_TEMPLATE = """{{- 't' * tools | length if tools }}
{%- for m in messages %}
    {{- m.content }}
    {%- if m.role in ['assistant', 'system'] %}<|end|>
    {%- elif m.content == 'refuse' %}{{ raise_exception('No') }}
    {%- elif m.content.startswith('sing') %}<sing>
    {%- elif m.content == 'think' and enable_thinking is not false %}<ponder>
    {%- elif m.role == 'user' and tools %}<call>
    {%- else %}<greet>
    {%- endif %}
{%- endfor %}
"""


def write_scripted_model() -> None:
    """These files go over those of models/llama. Only the template says which token ends a turn."""
    words = list(dict.fromkeys(itertools.chain(*SCRIPTS)))
    ids = {token: index for index, token in enumerate(["?", *"abcdefghiknst ", *words])}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    added = [{"id": ids[word], "content": word, **flags, "special": word in SPECIAL} for word in words]
    pairs = {"type": "BPE", "unk_token": "?", "vocab": ids, "merges": []}
    biases = [[[ids[first], ids[second]], 50.0] for script in SCRIPTS for first, second in itertools.pairwise(script)]
    config = json.loads((FIXTURES / "models/llama/config.json").read_text()) | {"max_position_embeddings": 1 << 17}
    assert len(ids) <= config["vocab_size"]
    files = {
        "config.json": config,
        "tokenizer.json": {"added_tokens": added, "model": pairs, "decoder": {"type": "Fuse"}},
        "generation_config.json": {"sequence_bias": biases},
    }
    for name, content in files.items():
        (CHAT / "scripted" / name).write_text(json.dumps(content) + "\n")
    (CHAT / "scripted/chat_template.jinja").write_text(SCRIPTED_TEMPLATE)


def sampling_shares() -> list[dict[str, Any]]:
    """The probabilities that are left of 0.1, 0.4, 0.2 and 0.3 after transformers' warpers."""
    rows = []
    for temperature, top_p, min_p in [(1.0, 1.0, 0.3), (0.5, 1.0, 0.3), (1.0, 0.75, 0.45), (1.0, 0.6, 0.1)]:
        warpers = transformers.LogitsProcessorList(
            [
                transformers.TemperatureLogitsWarper(temperature),
                transformers.TopPLogitsWarper(top_p),
                transformers.MinPLogitsWarper(min_p),
            ]
        )
        scores: Any = torch.tensor([[0.1, 0.4, 0.2, 0.3]]).log()
        shares = warpers(torch.zeros(1, 1, dtype=torch.long), scores).softmax(1)[0].tolist()
        rows.append({"temperature": temperature, "top_p": top_p, "min_p": min_p, "shares": shares})
    return rows


if __name__ == "__main__":
    write_scripted_model()
    write_rows(CHAT / "min_p.json", sampling_shares())
    (CHAT / "tools.json").write_text(json.dumps(tools_rendered()) + "\n")
    (FIXTURES / "hub/smollm2.turns.json").write_text(json.dumps(three_turns()) + "\n")
