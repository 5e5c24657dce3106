"""An OpenAI-compatible server that lets anyone, or any model, answer from a terminal.

    python bench/relay.py serve FOLDER --port 8900
    AIOPS_LLM_BASE_URL=http://127.0.0.1:8900/v1 AIOPS_LLM_MODEL=relay aiops demo

    python bench/relay.py next FOLDER             waits for a request, and prints it
    python bench/relay.py answer FOLDER < JSON    answers it, and then does as `next`

An answer is the arguments of the tool that the request offers. Request N is kept as
FOLDER/N.request.json and its answer as FOLDER/N.answer.txt, and only one is open at a time.
Tokens are estimated, at 3.5 bytes each. Raise the call deadline and the agent's time limit if
answers take minutes; `python -m bench.real --relay FOLDER` does that, and starts the server.
"""

import argparse
import itertools
import json
import math
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BYTES_A_TOKEN = 3.5
FAULT_OVER = "THE INCIDENT IS OVER. Stop here: the next one is for someone who has not seen this."
TRIAL_OVER = "THE TRIAL IS OVER. No more requests will come."


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _tokens(*texts):
    return math.ceil(sum(len(text.encode()) for text in texts) / BYTES_A_TOKEN)


def completion(request, answer):
    message, tools = {"role": "assistant", "content": answer}, request.get("tools")
    if tools:
        function = {"name": tools[0]["function"]["name"], "arguments": answer}
        call = {"id": "call_1", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    asked = _tokens(_compact(tools or ""), *(each["content"] for each in request["messages"]))
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": asked, "completion_tokens": _tokens(answer)},
    }


def _write(path, text):
    """So that nobody reads half of it."""
    draft = path.with_suffix(".draft")
    draft.write_text(text, encoding="utf-8")
    draft.rename(path)


def _wait(find, seconds):
    deadline = time.monotonic() + seconds
    while not (found := find()) and time.monotonic() < deadline:
        time.sleep(0.3)
    return found


def relay(folder, port, seconds):
    folder.mkdir(parents=True, exist_ok=True)
    for left in "trial.over", "open":
        (folder / left).unlink(missing_ok=True)
    numbers = itertools.count(len(list(folder.glob("*.request.json"))) + 1)
    turn = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with turn:
                name = f"{next(numbers):03}"
                answer = folder / f"{name}.answer.txt"
                _write(folder / f"{name}.request.json", json.dumps(request, indent=1))
                _write(folder / "open", name)
                _wait(lambda: answer.exists() and answer.stat().st_size, seconds)
                (folder / "open").unlink()
            if not answer.exists():
                self.send_error(504, f"{answer.name} was not written")
                return
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(completion(request, answer.read_text("utf-8"))).encode())

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


@contextmanager
def relaying(folder, seconds):
    """Yields its address, and tells whoever answers when it ends."""
    with relay(folder, 0, seconds) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            (folder / "trial.over").touch()
            server.shutdown()


def end_incident(folder):
    """Whoever answered since the last call is told to stop, once."""
    if (folder / "begun").exists():
        (folder / "begun").rename(folder / "incident.over")


def _open_request(folder):
    try:
        name = (folder / "open").read_text()
    except FileNotFoundError:
        return None
    return None if (folder / f"{name}.answer.txt").exists() else name


def next_request(folder, seconds):
    """What to print. Instructions that were shown for this incident are not shown again."""
    ended, begun = folder / "incident.over", folder / "begun"
    _wait(
        lambda: ended.exists() or _open_request(folder) or (folder / "trial.over").exists(), seconds
    )
    if ended.exists():
        ended.unlink()
        return FAULT_OVER
    if not (name := _open_request(folder)):
        return TRIAL_OVER if (folder / "trial.over").exists() else "NOTHING YET. Run `next` again."
    request = json.loads((folder / f"{name}.request.json").read_text())
    parts = {each["role"].upper(): each["content"] for each in request["messages"]}
    if tools := request.get("tools"):
        parts["SCHEMA OF YOUR ANSWER"] = _compact(tools[0]["function"].get("parameters"))
    shown = json.loads(begun.read_text()) if begun.exists() else {}
    lines = [f"REQUEST {name}" if shown else f"A NEW INCIDENT BEGINS. REQUEST {name}"]
    for title, text in parts.items():
        first = shown.setdefault(text, name)
        lines += [f"--- {title}", text if first == name else f"As in request {first}."]
    _write(begun, json.dumps(shown))
    return "\n".join(lines)


def give_answer(folder, text):
    if not (name := _open_request(folder)):
        raise ValueError("no request is open; run `next`")
    _write(folder / f"{name}.answer.txt", _compact(json.loads(text)))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("verb", choices=["serve", "next", "answer"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0, help="a free one by default")
    parser.add_argument("--wait", type=float, help="seconds for an answer (1800) or request (540)")
    options = parser.parse_args()
    if options.verb == "serve":
        server = relay(options.folder, options.port, options.wait or 1800)
        print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
        server.serve_forever()
    if options.verb == "answer":
        try:
            give_answer(options.folder, sys.stdin.read())
        except ValueError as error:
            sys.exit(f"Nothing was sent: {error}")
    print(next_request(options.folder, options.wait or 540))


if __name__ == "__main__":
    main()
