"""Write what transformers' apply_chat_template makes of templates that use each construct of the Jinja subset."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import transformers
from make_text import FIXTURES, TOKENIZERS, write_rows

CHAT = FIXTURES / "chat"
CONVERSATIONS = [
    [{"role": "user", "content": "What is the capital of France?"}],
    [
        {"role": "system", "content": " Be brief.\n"},
        {"role": "user", "content": '\u3000Café <b> "it\'s" 🙂\x1f'},
        {"role": "assistant", "content": "<think>\nHm.\n</think>\n\nYes."},
        {"role": "user", "content": "{{ 1 }} and\tthen?"},
    ],
]

# Each is rendered with the second conversation.
CONSTRUCTS = {
    "trimming": "  {% if true %}\n  a\n  {% endif %}\n\tb {% if true %}c{% endif %} \n{{ 1 }}\n {{ 2 }}\n\n",
    "signs": "a \n {%- if true -%} \n b {{- 1 -}} c\n  {%+ endif +%}\nd {#- e -#} f\n {# {{ #}\ng { h }",
    "line ends": "a\r\n{% if true %}\r\nb\rc{% endif %}\r\n{{ 'd\r\ne' }}\r\n",
    "literals": r"""{{ 'a\n\t\\\'\x41\u00e9\U0001F642\101\d' "b}}" }}"""
    r"""{{ [1, 'x', none, True, (1,), (), {'a': {2: 3}}] }}""",
    "printing": r"""{{ messages }}{{ ["it's", '\x00\u200b\\'] }}{{ none }}{{ false }}{{ absent }}{{ 1, 2 }}""",
    "arithmetic": "{{ 1 + 2 * 3 - -4 }} {{ -7 // 2 }} {{ -7 % 3 }} {{ 7 % -3 }} {{ 'ab' * 2 ~ 3 }} {{ [1] + 2 * [2] }}",
    "comparisons": "{{ 1 < 2 <= 2 }}{{ 3 > 2 > 2 }}{{ 'a' >= 'b' }}{{ 1 == true }}{{ (1 == 1) != (3 % 2 == 0) }}"
    "{{ [1] == [1] }}{{ {'a': 1, 'b': 2} == {'b': 2, 'a': 1} }}{{ absent == none }}",
    "membership": "{{ 'b' in 'abc' }}{{ 2 not in [1, 2] }}{{ 'role' in messages[0] }}"
    "{{ 1 in absent }}{{ not 1 in (1,) }}",
    "logic": "{{ '' or 'a' }}{{ 0 and absent.x }}{{ 'b' if [] else 'c' if 1 else 'd' }}{{ 'e' if none }}{{ not {} }}",
    "subscripts": "{{ messages[-1]['role'] }}{{ messages.0.role }}{{ messages[9] is defined }}"
    "{{ 'é🙂z'[1] }}{{ none.a }}",
    "slices": "{{ messages[1:] | length }}{{ 'añb🙂'[::-1] }}{{ [1, 2, 3, 4][-3:9:2] }}"
    "{{ 'abcd'[:-1] }}{{ 'abc'[5:0:-2] }}",
    "branches": "{% for m in messages %}"
    "{% if m.role == 'user' %}u{% elif loop.first %}s{% else %}a{% endif %}{% endfor %}",
    "loop": "{% for c in 'abc' %}{{ [loop.index, loop.index0, loop.revindex, loop.revindex0, loop.length, loop.last] }}"
    "{{ loop.previtem }}{{ loop.nextitem }}{% for k in {'k': 1} %}{{ k }}{% endfor %}{{ loop.first }}{% endfor %}",
    "loop filters": "{% for n in range(9) if n is odd %}{{ loop.index }}:{{ n }} {% endfor %}"
    "{% for n in absent %}a{% else %}b{% endfor %}{% for k, v in messages[0].items() %}{{ k }}={{ v }}{% endfor %}",
    "loop controls": "{% for n in range(9, 0, -2) %}{% if n == 7 %}{% continue %}{% endif %}{{ n }}"
    "{% if n < 4 %}{% break %}{% endif %}{% endfor %}{% for n in [1] %}{% break %}{% else %}c{% endfor %}",
    "scopes": "{% set x = 1 %}{% for n in [1, 2] %}{{ x }}{% set x = x + n %}{{ x }}{% endfor %}{{ x }}{{ n }}"
    "{% if true %}{% set x, y = 5, 6 %}{% endif %}{{ x + y }}{% set messages = messages[1:] %}{{ messages | count }}",
    "namespace": "{% set ns = namespace(n=0, last=none) %}{% for m in messages[::-1] %}{% set ns.n = ns.n + 1 %}"
    "{% set ns.last = m.role %}{% endfor %}{{ ns.n }}{{ ns['last'] }}{{ ns.other is defined }}{{ dict(a=1) }}",
    "blocks": "{% set t %} a {{ 1 }} {% endset %}{{ t | trim }}{% generation %}b{% endgeneration %}",
    "macros": "{% set g = '!' %}{% macro f(n, mark='-') %}{{ mark }}{{ n }}{{ m }}"
    "{{ f(n - 1) if n else g }}{% endmacro %}"
    "{% for m in [1] %}{{ f(2, mark='+') | upper }}{% endfor %}",
    "stripping": "{% set t = messages[1].content %}[{{ t | trim }}][{{ t.lstrip() }}][{{ t.rstrip() }}]"
    "{{ 'éxaxé'.strip('xé') }}{{ '..a.' | trim('.') }}{{ absent | trim }}",
    "splitting": r"{{ messages[2].content.split('</think>')[-1].lstrip('\n') }}{{ ' a  b c '.split() }}"
    "{{ ' a  b c '.split(none, 1) }}{{ 'a,b,,c'.split(',', maxsplit=2) }}{{ ''.split(',') }}",
    "string methods": "{{ 'ab'.startswith('a') }}{{ 'ab'.endswith(('x', 'y')) }}{{ 'aaa'.replace('a', 'bb', 2) }}"
    "{{ '-'.join(['a', 'b']) }}{{ 'Straße'.upper() }}{{ 'ÉA'.lower() }}{{ 'éA b'.capitalize() }}",
    "dictionary methods": "{% set d = {'a': 1, 'b': 2, 'a': 3} %}{{ d.get('a') }}{{ d.get('c') }}{{ d.get('c', 4) }}"
    "{{ d.keys() | list }}{{ d.values() | list }}{{ d | items | list }}",
    "filters": "{{ absent | default('a') }}{{ '' | d('b', true) }}{{ none | default(1) }}{{ 'é🙂' | length }}"
    "{{ [1, 2] | first }}{{ 'ab' | last }}{{ [1, 2] | reverse | join(', ') }}{{ 'ab' | reverse }}{{ 1 | string + 'x' }}"
    "{{ 'a b' | replace(' ', '_') | capitalize | safe }}{{ 'A' | lower }}{{ 'a' + ' b ' | trim + 'c' }}",
    "choosing": "{{ messages | selectattr('role', 'equalto', 'user') | list | length }}{{ [0, 1, ''] | select | list }}"
    "{{ messages | rejectattr('role', 'in', ['user']) | map(attribute='role') | map('upper') | join }}"
    "{{ ['a', 'b'] | reject('==', 'a') | join }}{{ messages | selectattr('name') | list }}{{ 1 if [] | select }}"
    "{{ messages | join('/', attribute='role') }}{{ messages | map(attribute='name', default='-') | list }}",
    "json": "{{ messages | tojson }}{{ {'b': [1, none, true], 'a': {}, 1: []} | tojson(indent=2) }}"
    "{{ {'b': 'é🙂', 'a': 1} | tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) }}",
    "tests": "{% for v in [absent, none, true, 0, 'a', [], {}] %}"
    "{{ [v is defined, v is undefined, v is none, v is true,"
    " v is not false, v is boolean, v is integer, v is number, v is string, v is mapping, v is iterable, v is sequence]"
    " }}{% endfor %}{{ 6 is divisibleby 3 }}{{ 2 is even and 2 is gt(1) }}{{ 1 is in [1] }}",
    "variables": "{{ bos_token }}{{ eos_token }}{{ sep_token is defined }}{{ tools }}{{ documents }}"
    "{{ add_generation_prompt }}{{ strftime_now is defined }}",
    "fractions": "{{ [0.5, 2.0, 1e-5, 1.5E+16, 0.1 + 0.2, 7 / 2, -7.5 // 2, -7.5 % 2, 1 // 0.1, -0.0, 100.0 * 3] }}"
    "{{ [2 * 3 ** 2, 2 ** -1, 4 ** 0.5, 0.5 > 0, 1.0 == 1, 0.0 or 'a', 1.5 is float, 1.5 is number, 1.0 is integer] }}"
    "{{ {'t': 0.7} | tojson }}{{ (1, 'b') < (1, 'c') }}",
    "number filters": "{{ ['2' | int, ' -3.9 ' | int, 'x' | int, none | int(7), 2.9 | int, true | int] }}"
    "{{ ['1.5' | float, 2 | float, 'x' | float, -2 | abs, -2.5 | abs, [1, 2.5] | sum, '123456789012345678' | int] }}"
    "{{ [2.5 | round, 2.675 | round(2), 7 | round, 1.21 | round(1, 'ceil'), -1.5 | round(0, 'floor')] }}",
    "ordering": "{% set d = {'b': 1, 'a': 2, 'C': 0} %}{{ d | dictsort }}{{ d | dictsort(true) }}"
    "{{ d | dictsort(by='value', reverse=true) }}{{ ['b', 'A', 'a'] | sort }}{{ ['b', 'A', 'a'] | sort(true) }}"
    "{{ messages | sort(attribute='role') | map(attribute='role') | unique | list }}{{ ['a', 'A'] | unique | list }}"
    "{{ [2, 1.5, 3] | min }}{{ ['a', 'B', 'b'] | max }}{{ [] | max }}",
    "braces": "{{ 'a {} {{{}}}'.format('é', [1]) }}{{ '{1}{0!r}{n}'.format('a', none, n=0.5) }}"
    "{{ '{:é^6}|{:4}|{:4}|{:04d}|{:7.2f}|{:<3}|{:.2}'.format('a', 'é', 1, -5, 2.675, 1, 'é🙂z') }}",
    "percents": "{{ '%s and %r: 5%%' % ('a', 'b') }}{{ '%-3s|%3s|%03d|%d|%.1f' % ('é', 1, -4, 2.9, 0.25) }}"
    "{{ '%s' % [1] }}{{ '%(a)s' % {'a': 1} }}{{ '%s-%s' | format(1, 2) }}{{ '%(b)5.2f' | format(b=1) }}",
    "lines and words": r"""{% set t = 'a\n\nb\r\nc\n' %}{{ t.splitlines() }}{{ t | indent }}"""
    r"""{{ t | indent(2, true, true) }}{{ t | indent('> ') }}{{ "it's an éA-b_c" | title }}{{ "it's éA_c".title() }}""",
    "searching": "{{ ['é🙂a🙂'.find('🙂'), 'é🙂a🙂'.rfind('🙂'), 'a'.find('b'), 'aaa'.count('aa')] }}"
    "{{ 'abc'.removeprefix('a').removesuffix('c').removesuffix('x') }}",
    "branches not taken": "{% if tools %}{{ 0x1F }}{{ tools | wordwrap }}{{ raise_exception('no') }}{% endif %}a",
}

BRACKETS = (
    "{% for m in messages %}{% if m.role == 'assistant' %}{{ ' ' + m.content.strip() + ' ' + eos_token }}"
    "{% else %}{{ bos_token + '[' + m.role + '] ' + m.content | trim }}{% endif %}{% endfor %}"
)
TURNS = """{{- bos_token }}
{%- for m in messages %}
    {{- '<|im_start|>' + m['role'] + '\\n' + m['content'] + eos_token + '\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\\n' }}
{%- endif %}
"""


def folders() -> dict[str, tuple[str, dict[str, Any]]]:
    """Whose tokenizer.json each has, and its other files."""
    llama = {"tokenizer_class": "LlamaTokenizer", "bos_token": "<s>", "eos_token": "</s>", "chat_template": BRACKETS}
    plain = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "<|endoftext|>"}
    listed = [{"name": "tool_use", "template": "unused"}, {"name": "default", "template": TURNS}]

    def files(model_type: str, settings: dict[str, Any], **others: Any) -> dict[str, Any]:
        return {"config.json": {"model_type": model_type}, "tokenizer_config.json": settings} | others

    gemma = llama | {"tokenizer_class": "GemmaTokenizer", "chat_template": TURNS}
    eos = {"content": "<|im_start|>", "lstrip": False, "normalized": False, "rstrip": False, "single_word": False}
    return {
        "llama2": ("llama2", files("llama", llama | {"legacy": False})),
        "llama2 legacy": ("llama2", files("llama", llama | {"legacy": True})),
        "llama2 without a space": ("llama2", files("llama", llama | {"add_prefix_space": False})),
        "mistral": ("mistral", files("mistral", llama)),
        "mixtral": ("llama2", files("mixtral", llama)),
        "phi3": ("phi3", files("phi3", llama | {"chat_template": TURNS})),
        "gemma": ("gemma", files("gemma2", gemma)),
        "a list": ("llama3", files("llama", plain | {"chat_template": listed})),
        "a file": ("qwen", files("qwen3", plain | {"chat_template": "unused"}, **{"chat_template.jinja": TURNS})),
        "a map of tokens": (
            "smollm2",
            files("llama", plain | {"chat_template": TURNS}, **{"special_tokens_map.json": {"eos_token": eos}}),
        ),
    }


def load(vocabulary: str, files: dict[str, str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(TOKENIZERS / f"{vocabulary}.json", Path(folder) / "tokenizer.json")
        for name, text in files.items():
            (Path(folder) / name).write_text(text)
        return transformers.AutoTokenizer.from_pretrained(folder)


def ids_of(tokenizer: Any) -> list[list[int]]:
    return [tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"] for chat in CONVERSATIONS]


def main() -> None:
    write_rows(CHAT / "conversations.json", CONVERSATIONS)
    rows = []
    for name, (vocabulary, contents) in folders().items():
        files = {file: text if isinstance(text, str) else json.dumps(text) for file, text in contents.items()}
        rows.append({"name": name, "vocabulary": vocabulary, "files": files, "ids": ids_of(load(vocabulary, files))})
    write_rows(CHAT / "folders.json", rows)

    tokenizer = load("llama2", rows[0]["files"])
    options = {"tokenize": False, "add_generation_prompt": True}
    write_rows(
        CHAT / "constructs.json",
        [
            [name, source, tokenizer.apply_chat_template(CONVERSATIONS[1], chat_template=source, **options)]
            for name, source in CONSTRUCTS.items()
        ],
    )
    smollm2 = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    write_rows(FIXTURES / "hub" / "smollm2.chats.json", ids_of(smollm2))


if __name__ == "__main__":
    main()
