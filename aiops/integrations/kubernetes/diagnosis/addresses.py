"""Whom a workload calls: the addresses in its environment, and the Services that they name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from aiops.core.redaction import MASK, redact
from aiops.core.redaction.named import names_secret
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    Snapshot,
    Workload,
    containers_of,
    ref_of,
)

_NAMES_AN_ADDRESS = re.compile(
    r"(?i)_?(ADDR(ESS)?(ES)?|HOST(NAME)?S?|UR[LI]S?|ENDPOINTS?|SERVERS?|DSN|BROKERS?|TARGET)$"
)
_ITS_OWN = re.compile(r"(?i)LISTEN|BIND|ADVERTISE|NO_PROXY|ALLOWED|PUBLIC|EXTERNAL")
_ADDRESS = re.compile(
    r"(?:(?P<scheme>[a-z][\w+:.-]*):///?)?(?P<host>[a-z0-9][a-z0-9._-]*)"
    r"(?::(?P<port>\d{1,5}))?(?:[/?].*)?"
)
# A password may have any sign in it, also those that part two addresses.
_LOGIN = re.compile(r"(^|://)(?:(?!://).)*@", re.DOTALL)
# Shorter values are words that any text may have.
_TELLING_LENGTH = 8
_SCHEME_PORTS = {"http": 80, "https": 443}
_NO_ADDRESS = {"true", "false", "none", "null", "auto", "0.0.0.0"}


@dataclass(frozen=True)
class Address:
    """Of a variable's value only this is kept, since the rest may be a password."""

    variable: str
    host: str
    port: int | None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def stem(self) -> str:
        """What the variable's name says that it is the address of."""
        return squeezed(_NAMES_AN_ADDRESS.sub("", self.variable))


def squeezed(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.casefold())


def addresses_in(template: JsonObject) -> Iterator[Address]:
    for container in containers_of(template):
        values = {it["name"]: it["value"] for it in container.get("env", []) if it.get("value")}
        for variable, value in values.items():
            named = bool(_NAMES_AN_ADDRESS.search(variable))
            apart = values.get(re.sub("HOST(NAME)?$", "PORT", variable), "")
            texts = re.split(r"[,;\s]+", _LOGIN.sub(r"\1", value))[:10]
            for text in [] if _ITS_OWN.search(variable) else texts:
                found = _ADDRESS.fullmatch(text)
                if not found or found["host"] in _NO_ADDRESS or found["host"].isdecimal():
                    continue
                if named or (found["scheme"] and found["port"]):
                    port = found["port"] or (apart if apart.isdecimal() else "")
                    usual = _SCHEME_PORTS.get(found["scheme"])
                    yield Address(variable, found["host"], int(port) if port else usual)


def without_values(text: str, workload: Workload) -> str:
    """A log or the kubelet may repeat what is in its environment. Only an address may be told."""
    addresses = list(addresses_in(workload.template))
    public = {workload.ref.name, *map(str, addresses), *(it.host for it in addresses)}
    values = {
        value
        for container in containers_of(workload.template)
        for it in container.get("env", [])
        if (value := it.get("value")) and value not in public
        if len(value) >= _TELLING_LENGTH or names_secret(it["name"], value)
    }
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, MASK)
    return redact(text)


def service_named(host: str, namespace: str, snapshot: Snapshot) -> tuple[str, str] | None:
    """The namespace and the name that the cluster's DNS takes it for. None if it is outside."""
    short, within, _ = f"{host}.".partition(".svc.")
    labels = short.rstrip(".").split(".")
    if within and len(labels) > 1:
        return labels[-1], labels[-2]
    if len(labels) == 1:
        return None if host == "localhost" else (namespace, labels[0])
    if snapshot.get("Namespace", "", labels[-1]) and len(labels) <= 3:
        return labels[-1], labels[-2]
    # One pod of a headless Service.
    return (namespace, labels[1]) if snapshot.get("Service", namespace, labels[1]) else None


def service_at(host: str, namespace: str, snapshot: Snapshot) -> JsonObject | None:
    if (thing := snapshot.by_address.get(host)) and thing["kind"] == "Service":
        return thing
    named = service_named(host, namespace, snapshot)
    return snapshot.get("Service", *named) if named else None


def workloads_at(host: str, namespace: str, snapshot: Snapshot) -> list[Workload]:
    if (thing := snapshot.by_address.get(host)) and thing["kind"] == "Pod":
        return [snapshot.workloads[snapshot.top_of(ref_of(thing))]]
    service = service_at(host, namespace, snapshot)
    return behind(service, snapshot) if service else []


def behind(service: JsonObject, snapshot: Snapshot) -> list[Workload]:
    """Those that it selects or, if none, the one that has its name."""
    ref = ref_of(service)
    namesakes = (
        snapshot.workloads.get(ref._replace(kind=it)) for it in ("Deployment", "StatefulSet")
    )
    return snapshot.selected_by(service) or list(filter(None, namesakes))
