"""A stand-in for hosted models, which refuses what each provider refuses."""

import json
import os
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.db import connections

API_KEY = "key-of-the-fake-model"


@dataclass
class Http:
    """A scripted reply that is not a completion. `body` may be an iterator of bytes."""

    status: int
    body: object = b"{}"
    headers: dict = field(default_factory=dict)


@dataclass
class Prose:
    content: str
    finish_reason: str = "stop"


def refusal(message, status=400, **headers):
    return Http(status, json.dumps({"error": {"message": message}}).encode(), headers)


def _forced(body):
    return body.get("tool_choice", "auto") != "auto"


def _deepseek(body):
    if _forced(body) or body.get("response_format", {}).get("type") == "json_schema":
        return "This tool_choice or response_format type is unavailable now"
    turns = [message for message in body["messages"] if message["role"] == "assistant"]
    if any("reasoning_content" not in turn for turn in turns):
        return "The reasoning_content in the thinking mode must be passed back to the API."
    return None


def _qwen(body):
    if _forced(body):
        return "The tool_choice parameter does not support being set in thinking mode"
    if body.get("enable_thinking", True) and not body.get("stream"):
        return "parameter.enable_thinking only supports stream calls"
    return None


def _ollama(body):
    # Past its context it keeps only the system messages and the last one, and says nothing.
    system = [message for message in body["messages"][:-1] if message["role"] == "system"]
    body["messages"] = system + body["messages"][-1:]
    return "this model does not support tools" if "tools" in body else None


def _vllm(body):
    if "tools" in body and not _forced(body):
        return '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'
    return None


def _llama_cpp(body):
    """With a chat template that knows no tools."""
    body.pop("tools", None)


def _openai(body):
    if "max_tokens" in body:
        return "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    return None


PROVIDERS = {
    "deepseek": _deepseek,
    "qwen": _qwen,
    "ollama": _ollama,
    "vllm": _vllm,
    "openai": _openai,
    "llama.cpp": _llama_cpp,
}


def data_of(request):
    """What a request shows the model."""
    return json.loads(request["messages"][-1]["content"][len("<data>") : -len("</data>")])


class FakeModel:
    """Each item of `script` answers one request, and the last one all the rest.

    An item is the tool's arguments, a `Prose`, an `Http`, or a function from the data to one.
    """

    def __init__(self):
        self.script, self.requests, self.headers = [], [], []
        self.provider, self.context_tokens = "deepseek", 128_000
        # How many tokens Ollama reads of a prompt that is longer than its context.
        self.keeps = 128_000

    def will(self, *script):
        self.script = list(script)

    def answer(self, body):
        self.requests.append(json.loads(json.dumps(body)))
        tokens = len(json.dumps([body["messages"], body.get("tools")], ensure_ascii=False)) // 4
        if complaint := PROVIDERS[self.provider](body):
            return refusal(complaint)
        if self.provider == "ollama":
            tokens = self.keeps if tokens > self.context_tokens else tokens
        elif tokens + body.get("max_tokens", 0) > self.context_tokens:
            return refusal(f"This model's maximum context length is {self.context_tokens} tokens.")
        if "tools" in body or '"properties"' in body["messages"][0]["content"]:
            item = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        else:
            item = Prose("I was not told what to reply with.")
        item = item(data_of(body)) if callable(item) else item
        if isinstance(item, Http):
            return item
        message, finish_reason = {"role": "assistant", "reasoning_content": "Let me see."}, "stop"
        if isinstance(item, Prose):
            message["content"], finish_reason = item.content, item.finish_reason
        elif "tools" in body:
            function = {"name": body["tools"][0]["function"]["name"], "arguments": json.dumps(item)}
            message["tool_calls"] = [
                {"index": 0, "id": "1", "type": "function", "function": function}
            ]
        else:
            message["content"] = f"<think>{{hm}}</think>\n```json\n{json.dumps(item)}\n```"
        usage = {"prompt_tokens": tokens, "completion_tokens": len(json.dumps(message)) // 4}
        usage["total_tokens"] = sum(usage.values())
        head = {"id": "1", "created": 1, "model": body["model"], "usage": usage}
        choice = {"index": 0, "finish_reason": finish_reason}
        if not body.get("stream"):
            return Http(
                200, json.dumps(head | {"choices": [choice | {"message": message}]}).encode()
            )
        chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
        events = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
        return Http(200, events.encode(), {"Content-Type": "text/event-stream"})


@contextmanager
def serving(answer):
    """Yield the URL of a server whose replies are `answer(request handler) -> Http`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            with closing(connections["default"]):
                reply = answer(self)
            with suppress(ConnectionError):
                self.send_response(reply.status)
                for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                for part in [reply.body] if isinstance(reply.body, bytes) else reply.body:
                    self.wfile.write(part)

        do_GET = do_POST  # noqa: N815

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def _configured(monkeypatch, prefix, name):
    from incidents.investigation import gateway

    fake = FakeModel()

    def answer(request):
        fake.headers.append(dict(request.headers))
        return fake.answer(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))

    with serving(answer) as url:
        fake.url = f"{url}/v1"
        monkeypatch.setattr(gateway, "_dialects", {})
        for variable, value in {"BASE_URL": fake.url, "API_KEY": API_KEY, "MODEL": name}.items():
            monkeypatch.setenv(prefix + variable, value)
        yield fake


@pytest.fixture
def model(monkeypatch):
    with _configured(monkeypatch, "AIOPS_LLM_", "main-model") as fake:
        yield fake


@pytest.fixture
def cheap_model(monkeypatch):
    with _configured(monkeypatch, "AIOPS_CHEAP_LLM_", "cheap-model") as fake:
        yield fake


@pytest.fixture
def waits(monkeypatch, timeline):
    """The seconds of each wait of the gateway, which moves the clock and does not sleep."""
    from incidents.investigation import gateway

    seconds = []

    def wait(span):
        seconds.append(span)
        timeline.jump(seconds=span)

    monkeypatch.setattr(gateway, "sleep", wait)
    return seconds


def pytest_configure():
    """No test may reach a model that the developer's shell names."""
    for name in list(os.environ):
        if name.startswith(("AIOPS_LLM_", "AIOPS_CHEAP_LLM_")):
            del os.environ[name]
