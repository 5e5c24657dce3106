"""An OpenAI-compatible server whose answers are files, for trying the prompts on any model.

    python bench/relay.py FOLDER --port 8900
    AIOPS_LLM_BASE_URL=http://127.0.0.1:8900/v1 AIOPS_LLM_MODEL=relay aiops demo

Request N is written to FOLDER/N.request.json. Its answer is the text of FOLDER/N.answer.txt,
which is the arguments of the tool that the request offers, as JSON. Raise the call deadline and
the agent's time limit in the admin if answers take minutes.
"""

import argparse
import itertools
import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def completion(request, answer):
    message = {"role": "assistant", "content": answer}
    if tools := request.get("tools"):
        function = {"name": tools[0]["function"]["name"], "arguments": answer}
        call = {"id": "call_1", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


def finished_text(path, seconds):
    """The file's text once it has stopped growing; None if it does not come."""
    deadline, text = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        earlier, text = text, path.read_text(encoding="utf-8") if path.exists() else ""
        if text and text == earlier:
            return text
        time.sleep(0.2)
    return None


def relay(folder, port, seconds):
    folder.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count(len(list(folder.glob("*.request.json"))) + 1)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            name = f"{next(numbers):03}"
            draft = folder / f"{name}.draft"
            draft.write_text(json.dumps(request, indent=1, ensure_ascii=False), encoding="utf-8")
            draft.rename(folder / f"{name}.request.json")
            answer = finished_text(folder / f"{name}.answer.txt", seconds)
            if answer is None:
                self.send_error(504, f"{name}.answer.txt was not written")
                return
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(completion(request, answer)).encode())

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0, help="a free one by default")
    parser.add_argument("--wait", type=float, default=1800, help="seconds for each answer")
    options = parser.parse_args()
    server = relay(options.folder, options.port, options.wait)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
