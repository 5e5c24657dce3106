"""The catalogue of probes: each `Probe` with a name in a module of this package."""

from aiops.core.discovery import named_subclasses
from incidents.evidence.probes.base import Probe

PROBES: dict[str, type[Probe]] = named_subclasses(__name__, Probe)
