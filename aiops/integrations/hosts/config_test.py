"""Runs the test of its configuration that an admin has registered for a service."""

import shlex

from aiops.connectors.errors import ConnectorError
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import services
from aiops.integrations.hosts.targets import ProcessConfig
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from incidents.evidence.probes.base import Reading, Scope, Signal, reading_of
from incidents.evidence.probes.targets import TargetProbe, lacking
from remediation.actions.base import NotAppliedError

_SHOWN = 1000


class ConfigTest(TargetProbe):
    """Whether a service's configuration on disk passes the test that is registered for it."""

    name = "config_test"
    signal = Signal.STATE
    target_kinds = (Target.Kind.PROCESS,)
    needs_key = "config_test"
    gives = {
        "passes": "Whether the configuration would load.",
        "problem": "The program's own message, if it would not.",
    }
    healthy = {"passes": (True,)}

    def read(self, target: Target, scope: Scope) -> Reading:
        return _run(target)


def has_test(target: Target) -> bool:
    return bool(ProcessConfig.model_validate(target.config).config_test)


def require_pass(target: Target) -> None:
    """For a snapshot. Raises RefusedError if the test fails, or none is registered."""
    if not (reading := _run(target)).values["passes"]:
        raise RefusedError(reading.summary)


def require_pass_now(target: Target) -> None:
    """For the moment of acting, since the files may have changed after the snapshot."""
    with NotAppliedError.instead_of(RefusedError, ConnectorError):
        require_pass(target)


def passes_check(target: Target) -> Check:
    name = recorded("The configuration of %(target)s loads", target=target)
    return Check.on(target, ConfigTest.name, name)


def _run(target: Target) -> Reading:
    if not (argv := ProcessConfig.model_validate(target.config).config_test):
        raise lacking(target, "config_test")
    ran = on_host(target.connection, services.config_test, argv)
    # Redacted before it is cut, or half a secret would no longer be recognised.
    command, output = shlex.join(argv), redact(ran["output"]).strip()[-_SHOWN:]
    if ran["passes"]:
        summary = recorded("The configuration passes %(command)s.", command=command)
        return reading_of(summary, {"passes": True, "problem": ""}, command)
    summary = recorded(
        "The configuration fails %(command)s: %(output)s", command=command, output=output
    )
    return reading_of(summary, {"passes": False, "problem": output}, command)
