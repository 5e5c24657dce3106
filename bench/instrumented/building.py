"""Installs each runtime's libraries in a folder, builds its service, and gives the command."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

APPS = Path(__file__).parent / "apps"
PYPI = (
    "django django-prometheus flask opentelemetry-sdk opentelemetry-exporter-prometheus "
    "opentelemetry-instrumentation-flask"
)
# Programs on conda-forge, and the libraries that each ships.
SHIPPED = {
    "apache-solr=10.0.0": ["WEB-INF/lib/opentelemetry-*", "WEB-INF/lib/prometheus-metrics-*"],
    "trino-server=434": ["kudu/kudu-client-*", "pinot/HikariCP-*"],
    "apache-flink-libraries=2.2.0": ["flink-metrics-prometheus-*"],
}
DEBIAN_JARS = (
    "jetty9-server jetty9-http jetty9-io jetty9-util servlet-api tomcat10-embed-core "
    "tomcat10-annotations-api h2 slf4j-api slf4j-simple"
)


def _run(*argv: str | Path, **env: str) -> None:
    subprocess.run(argv, check=True, stdout=sys.stderr, env=os.environ | env)


@cache
def python(folder: Path) -> list[str]:
    if not (folder / "venv/bin/flask").exists():
        _run(sys.executable, "-m", "venv", folder / "venv")
        _run(folder / "venv/bin/pip", "install", "-q", *PYPI.split())
    return [str(folder / "venv/bin/python")]


@cache
def node(folder: Path) -> list[str]:
    if not (modules := folder / "node/node_modules").exists():
        _run("npm", "install", "--prefix", modules.parent, "--no-package-lock", "prom-client")
    return ["env", f"NODE_PATH={modules}", "node"]


@cache
def go(folder: Path) -> list[str]:
    debian = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    _run("go", "build", "-o", folder / "shop", APPS / "shop.go", **debian)
    return [str(folder / "shop")]


@cache
def java(folder: Path) -> list[str]:
    jars = [f"/usr/share/java/{name}.jar" for name in DEBIAN_JARS.split()]
    for package, patterns in SHIPPED.items():
        if not (prefix := folder / package.partition("=")[0]).exists():
            _run("micromamba", "create", "-qy", "--no-deps", "-p", prefix, "-cconda-forge", package)
        jars += [str(jar) for it in patterns for jar in sorted(prefix.rglob(f"{it}.jar"))]
    path = os.pathsep.join([str(folder / "classes"), *jars])
    _run("javac", "-cp", path, "-d", folder / "classes", *APPS.glob("*.java"))
    dated = ["showDateTime=true", "dateTimeFormat=yyyy-MM-dd'T'HH:mm:ssXXX"]
    options = [f"-Dorg.slf4j.simpleLogger.{it}" for it in dated]
    # The quick compiler alone, since many start at once.
    return ["java", "-cp", path, "-Xmx48m", "-XX:TieredStopAtLevel=1", *options]
