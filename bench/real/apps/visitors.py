"""A steady load that does not wait for answers, as visitors do not wait for each other."""

import json
import random
import ssl
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from itertools import cycle
from urllib.parse import urlsplit

# Requests a second, and the requests in turn. An odd number of them reaches both replicas alike.
VISITS = {
    "shop": (6, ["GET /products", *["POST /cart", "POST /checkout"] * 2]),
    "stock": (4, [*["GET /items/{product}", "POST /reservations"] * 2, "GET /items/{product}"]),
}


def visit(base, request):
    order = {"customer": random.randint(1, 40), "product": random.randint(1, 20)}
    method, path = request.format(**order).split()
    url = urlsplit(base)
    if url.scheme == "https":
        connection = HTTPSConnection(url.netloc, timeout=8, context=TLS)
    else:
        connection = HTTPConnection(url.netloc, timeout=8)
    body = json.dumps(order) if method == "POST" else None
    with closing(connection), suppress(OSError, HTTPException):
        connection.request(method, path, body, {"Content-Type": "application/json"})
        connection.getresponse().read()


def keep_visiting(service, bases):
    per_second, requests = VISITS[service]
    for base, request in zip(cycle(bases), cycle(requests)):
        threading.Thread(target=visit, args=(base, request), daemon=True).start()
        time.sleep(1 / per_second)


if __name__ == "__main__":
    TLS = ssl.create_default_context(cafile=sys.argv[1])
    for entrance in json.loads(sys.argv[2]).items():
        threading.Thread(target=keep_visiting, args=entrance).start()
