"""The names that shippers give to the parts of a log record, and the line that those make."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from incidents.evidence.log_templates import is_trouble

# Where OpenTelemetry's exporters and Data Prepper put attributes.
_RESOURCE = ("resource", "resource.attributes", "Resource")
_ATTRIBUTES = ("attributes", "Attributes", "log.attributes")
SERIOUS_LEVELS = ("err", "error", "severe", "crit", "critical", "fatal", "alert", "emerg", "panic")


def _otel(places: Sequence[str], *names: str) -> list[str]:
    spelt = [it for name in names for it in (name, name.replace(".", "@"))]
    return [f"{place}.{name}" for place in places for name in spelt]


class Fields(NamedTuple):
    """For each part, the first name that a record has counts."""

    time: Sequence[str] = ("@timestamp", "timestamp", "time")
    service: Sequence[str] = (
        *("service.name", "serviceName", "service_name"),
        *_otel(_RESOURCE, "service.name"),
        *("service", "app", "application"),
    )
    # What runs it. Any of these names a record that has no `service`.
    program: Sequence[str] = (
        "kubernetes.labels.app",
        "kubernetes.labels.app.kubernetes.io/name",
        "kubernetes.labels.app_kubernetes_io/name",
        *("kubernetes.deployment.name", "kubernetes.container.name", "kubernetes.container_name"),
        *_otel(_RESOURCE, "k8s.deployment.name", "k8s.container.name"),
        *("container.name", "container_name", "systemd.unit", "_SYSTEMD_UNIT", "SYSTEMD_UNIT"),
        *("SYSLOG_IDENTIFIER", "log.syslog.appname", "ident"),
    )
    message: Sequence[str] = ("message", "body", "body.text", "Body", "msg", "MESSAGE", "log")
    level: Sequence[str] = (
        *("log.level", "severity_text", "severity.text", "severityText", "SeverityText"),
        *("level", "levelname", "severity"),
    )
    error_type: Sequence[str] = ("error.type", *_otel(_ATTRIBUTES, "exception.type"))
    error: Sequence[str] = (
        *("error.message", *_otel(_ATTRIBUTES, "exception.message")),
        *("error", "err", "err.message"),
    )
    stack: Sequence[str] = (
        *("error.stack_trace", *_otel(_ATTRIBUTES, "exception.stacktrace")),
        *("stack_trace", "exception", "exc_info"),
    )
    environment: Sequence[str] = (
        "service.environment",
        *_otel(_RESOURCE, "deployment.environment.name", "deployment.environment"),
        *("environment", "env", "labels.env", "kubernetes.labels.env"),
    )
    namespace: Sequence[str] = (
        *("kubernetes.namespace", "kubernetes.namespace_name"),
        *_otel(_RESOURCE, "k8s.namespace.name"),
    )

    @property
    def of_the_line(self) -> list[str]:
        return [*self.message, *self.level, *self.error_type, *self.error, *self.stack]


def program_names(service: str) -> list[str]:
    """As Kubernetes, systemd and Docker write it."""
    return [service, f"{service}.service", f"/{service}"]


def flattened(source: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """{"a": {"b": 1}} and {"a.b": 1} are one field to the server."""
    for key, value in source.items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                yield from flattened(each, f"{prefix}{key}.")
            elif each not in (None, ""):
                yield prefix + key, str(each)


def is_of(record: Mapping[str, str], service: str, fields: Fields) -> bool:
    """The server matches a field of text by its words, and takes cart-db for cart."""
    if named := [record[it] for it in fields.service if it in record]:
        return service in named
    return any(record.get(it) in program_names(service) for it in fields.program)


def line_of(record: Mapping[str, str], fields: Fields) -> str:
    """As the program would have written it to a file, which is how the signs know it."""

    def first(names: Sequence[str]) -> str:
        return next((record[it].rstrip() for it in names if it in record), "")

    line, level, stack = first(fields.message), first(fields.level), first(fields.stack)
    error = ": ".join(filter(None, [first(fields.error_type), first(fields.error)]))
    if line.startswith("{") and line.endswith("}"):
        # The other fields were parsed out of it.
        return line
    if level.casefold() in SERIOUS_LEVELS and not is_trouble(line.partition("\n")[0]):
        line = f"{'ERROR' if not is_trouble(level) else level.upper()} {line}"
    if error and error not in line and error not in stack:
        line = f"{line}: {error}" if line else error
    return f"{line}\n{stack}" if stack and stack not in line else line
