"""A Flask service under OpenTelemetry's SDK. The file `fault` says how it is broken."""

import os
import time
from pathlib import Path

from flask import Flask
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.instrumentation.flask import FlaskInstrumentor
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import start_http_server

app = Flask(__name__)
FlaskInstrumentor().instrument_app(app, meter_provider=MeterProvider([PrometheusMetricReader()]))


@app.get("/price")
def price() -> str:
    fault = Path("fault").read_text()
    time.sleep({"slow": 0.8, "hang": 600}.get(fault, 0.01))
    prices = {} if fault == "exceptions" else {"tea": "3"}
    return prices["tea"]


start_http_server(int(os.environ["METRICS_PORT"]), "127.0.0.1")
app.run("127.0.0.1", int(os.environ["PORT"]))
