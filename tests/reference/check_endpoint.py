"""Check `layerlane-cli api` with OpenAI's own client, and under load: check_endpoint.py LAYERLANE_CLI [CHECK...].

It starts its own servers on loopback, and needs only the `openai` package. Memory is read as Linux reports it.
"""

import collections
import concurrent.futures
import contextlib
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openai

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
KEY = "key-of-the-check"
GREETING = "Hello there, café."
TOOLS: Any = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("weather", "clock")]
CALLS = [("weather", {"city": "Paris"}), ("clock", {})]


@dataclass
class Server:
    pid: int
    url: str

    def client(self, key: str = KEY) -> openai.OpenAI:
        # The strict setting makes the client hold every response to its own types.
        http = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(
            base_url=self.url, api_key=key, max_retries=0, http_client=http, _strict_response_validation=True
        )

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", int(self.url.split(":")[-1].removesuffix("/v1"))))

    def resident_mebibytes(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024

    def open_files(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))


@contextlib.contextmanager
def serving(program: str, *words: str) -> Iterator[Server]:
    command = [program, "api", *words, "--port", "0", "--json"]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, env=os.environ | {"LAYERLANE_API_KEY": KEY}
        )
        try:
            assert process.stdout
            yield Server(process.pid, json.loads(process.stdout.readline())["url"])
        except BaseException:
            log.seek(0)
            print(log.read()[-2000:], file=sys.stderr)
            raise
        finally:
            process.terminate()
            process.wait()
    assert process.returncode == 0


@contextlib.contextmanager
def serving_scripted_model(program: str) -> Iterator[Server]:
    """Serve the tiny model whose scripts are in make_conversations.py."""
    with tempfile.TemporaryDirectory() as folder:
        for part in ("models/llama", "chat/scripted"):
            shutil.copytree(FIXTURES / part, Path(folder) / "scripted", dirs_exist_ok=True)
        with serving(program, f"{folder}/scripted", "--context", "32k", "--threads", "1") as server:
            yield server


def saying(text: str) -> dict[str, Any]:
    return {"model": "any", "messages": [{"role": "user", "content": text}]}


def calls_in(message: Any) -> list[tuple[str, Any]]:
    return [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls]


def refusal_of(kind: type[openai.APIStatusError], call: Callable[[], Any]) -> Any:
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"There was no {kind.__name__}.")


def check_client(program: str) -> None:
    with serving_scripted_model(program) as server:
        client = server.client()
        chat: Any = client.chat.completions
        assert [model.id for model in client.models.list()] == [client.models.retrieve("scripted").id]

        answer = chat.create(**saying("hi"))
        assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == (GREETING, "stop")
        assert (answer.usage.prompt_tokens, answer.usage.completion_tokens, answer.usage.total_tokens) == (3, 6, 9)
        *chunks, last = chat.create(**saying("think"), stream=True, stream_options={"include_usage": True})
        deltas = [chunk.choices[0].delta for chunk in chunks]
        assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "Hm..."
        assert "".join(delta.content or "" for delta in deltas) == "Yes"
        assert (last.choices, last.usage.completion_tokens) == ([], 6)
        assert chat.create(**saying("think"), reasoning_effort="none").choices[0].message.content == GREETING

        with chat.stream(**saying("hi"), tools=TOOLS) as stream:
            streamed = stream.get_final_completion()
        for answer in (chat.create(**saying("hi"), tools=TOOLS), streamed):
            message = answer.choices[0].message
            assert (message.content, calls_in(message), answer.choices[0].finish_reason) == (
                "Asking",
                CALLS,
                "tool_calls",
            )
            results = [{"role": "tool", "tool_call_id": call.id, "content": "a"} for call in message.tool_calls]
            after = chat.create(model="any", messages=[*saying("hi")["messages"], message, *results], tools=TOOLS)
            assert after.choices[0].message.content == GREETING
        assert (
            calls_in(chat.create(**saying("hi"), tools=TOOLS, parallel_tool_calls=False).choices[0].message)
            == CALLS[:1]
        )

        assert client.completions.create(model="any", prompt="<greet>", stop=["ere"]).choices[0].text == "Hello th"

        refusal_of(openai.AuthenticationError, server.client("wrong").models.list)
        refusal_of(openai.NotFoundError, lambda: client.embeddings.create(model="any", input="a"))
        assert refusal_of(openai.BadRequestError, lambda: chat.create(**saying("hi"), n=2)).param == "n"
        too_long = refusal_of(openai.BadRequestError, lambda: chat.create(**saying("a" * 40000), stream=True))
        assert too_long.code == "context_length_exceeded"
    print(f"openai {openai.__version__} gets answers, streams, calls and errors.")


def check_turns(program: str) -> None:
    expected = json.loads((FIXTURES / "hub/smollm2.turns.json").read_text())
    with serving(program, expected["model"], "--dtype", "float32") as server:
        chat: Any = server.client().chat.completions
        messages = [{"role": "system", "content": expected["system"]}]
        cached = []
        for turn in expected["turns"]:
            messages.append({"role": "user", "content": turn["question"]})
            with chat.stream(model="any", messages=messages, stream_options={"include_usage": True}) as stream:
                answer = stream.get_final_completion()
            assert answer.choices[0].message.content == turn["answer"]
            assert answer.usage.completion_tokens == len(turn["token_ids"])
            messages.append({"role": "assistant", "content": turn["answer"]})
            cached.append(answer.usage.prompt_tokens_details.cached_tokens)
        story = saying("Tell me a story.") | {"temperature": 1.0, "max_tokens": 24}
        stories = [chat.create(**story, seed=seed).choices[0].message.content for seed in (1, 2, 1)]
        assert stories[0] == stories[2] != stories[1]
    print(f"Three turns give transformers' answers, with {cached} tokens cached, and a seed repeats its answer.")


def post(body: bytes, length: int | None = None) -> bytes:
    head = f"Host: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {length or len(body)}"
    return f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n".encode() + body


class MixedClient:
    """Each method is one kind of request, and fails unless it gets what it should."""

    def __init__(self, server: Server, seed: int) -> None:
        self.server = server
        self.chat: Any = server.client().chat.completions
        self.random = random.Random(seed)

    def words(self) -> str:
        return "".join(self.random.choices("abcdefgh ", k=self.random.randint(1, 600)))

    def status_of(self, request: bytes) -> int:
        with self.server.connect() as connection:
            connection.sendall(request)
            return int(connection.makefile("rb").readline().split()[1])

    def whole(self) -> None:
        text = self.words()
        answer = self.chat.create(**saying(text))
        assert (answer.choices[0].message.content, answer.usage.prompt_tokens) == (GREETING, len(text) + 1)

    def streamed(self) -> None:
        count = self.random.randint(1, 60)
        chunks = self.chat.create(**saying("sing" + self.words()), max_tokens=count, stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == " la" * count

    def with_tools(self) -> None:
        assert calls_in(self.chat.create(**saying(self.words()), tools=TOOLS).choices[0].message) == CALLS

    def malformed(self) -> None:
        body = json.dumps(saying(self.words())).encode()
        bad = [post(body[:-1]), post(b"\xff" + body), post(b"[" * 5000), post(b'{"messages": 1}'), b"\0\1 junk\r\n\r\n"]
        assert self.status_of(self.random.choice(bad)) == 400

    def oversized(self) -> None:
        request, status = self.random.choice(
            [
                (post(b" " * 5_000_000), 413),
                (post(b"", 1 << 40), 413),
                (post(json.dumps(saying("a" * 1_000_000)).encode()), 400),
                (b"GET /v1/models HTTP/1.1\r\nLong: " + b"a" * 50_000, 431),
            ]
        )
        assert self.status_of(request) == status

    def abandoned(self) -> None:
        """Leave in the middle of the request, in the queue, or during an answer that would fill the context."""
        moment = self.random.choice(["request", "queue", "answer"])
        request = post(json.dumps(saying("sing") | {"stream": moment == "answer"}).encode())
        with self.server.connect() as connection:
            connection.sendall(request[:-5] if moment == "request" else request)
            if moment == "answer":
                assert any(b" la" in line for line in connection.makefile("rb"))

    def one(self) -> str:
        kinds = [self.whole, self.streamed, self.with_tools, self.malformed, self.oversized, self.abandoned]
        kind = self.random.choices(kinds, weights=[25, 25, 10, 15, 10, 15])[0]
        kind()
        return kind.__name__


def check_load(program: str, clients: int = 8, requests: int = 500, rounds: int = 4) -> None:
    with serving_scripted_model(program) as server, concurrent.futures.ThreadPoolExecutor(clients) as pool:
        mixed = [MixedClient(server, seed) for seed in range(clients)]
        resident = [server.resident_mebibytes()]
        for _ in range(rounds):
            work = pool.map(lambda index: [mixed[index].one() for _ in range(index, requests, clients)], range(clients))
            counts = collections.Counter(kind for kinds in work for kind in kinds)
            mixed[0].whole()
            resident.append(server.resident_mebibytes())
            print(f"{dict(counts)}: {resident[-1]:.1f} MiB resident, {server.open_files()} open files")
        # The first round brings in the code and the buffers that a request needs.
        assert resident[-1] - resident[1] < 8, resident
    print(f"{rounds} rounds of {requests} requests from {clients} clients all got what they should.")


if __name__ == "__main__":
    checks = {"client": check_client, "turns": check_turns, "load": check_load}
    for name in sys.argv[2:] or checks:
        checks[name](sys.argv[1])
