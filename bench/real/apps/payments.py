"""Another company's payment service. It answers as behaviour.json says."""

import json
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        behaviour = json.loads(Path("behaviour.json").read_text())
        time.sleep(behaviour["delay"])
        with suppress(ConnectionError):
            self.send_response(behaviour["charges" if self.command == "POST" else "status"])
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

    do_GET = do_POST = answer  # noqa: N815


# HTTPServer would ask DNS for its own name.
class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64


if __name__ == "__main__":
    Server((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
