"""Installs only the shipped runbooks that a test needs: all of them take half a second."""

from functools import cache

from aiops.core.roles import SYSTEM
from runbooks import versions

_shipped = cache(versions.library)


def install_shipped(*names):
    for definition in _shipped():
        if definition.name in names:
            versions.publish(definition, actor=SYSTEM, from_library=True)
