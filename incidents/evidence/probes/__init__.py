"""The catalogue of probes: those in the modules of this package, and the integrations'."""

from typing import cast

from django.utils.functional import SimpleLazyObject

from aiops.core import registry
from incidents.evidence.probes.base import Probe

# Filled on first use, since the integrations import this package.
PROBES = cast(
    dict[str, type[Probe]],
    SimpleLazyObject(
        lambda: registry.by_name("probes", registry.named_subclasses(__name__, Probe))
    ),
)
