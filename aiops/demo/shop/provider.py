"""The shop's own tool: `provider.py PORT` shows the payment provider, `PORT NAME` switches it."""

import json
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    port, *wanted = sys.argv[1:]
    payments = HTTPConnection("127.0.0.1", int(port), timeout=5)
    payments.request(*(("POST", f"/provider/{wanted[0]}") if wanted else ("GET", "/healthz")))
    print(json.load(payments.getresponse())["providers"][-1])
