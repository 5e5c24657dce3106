"""What becomes of a target when what it refers to is deleted. Only a declared one prevents that."""

from typing import Any

from django.db import models


def cascade_if_discovered(collector: Any, field: Any, targets: Any, using: str) -> None:
    _protect_declared(collector, field, targets, using)
    models.CASCADE(collector, field, targets, using)


def clear_if_discovered(collector: Any, field: Any, targets: Any, using: str) -> None:
    _protect_declared(collector, field, targets, using)
    models.SET_NULL(collector, field, targets, using)


def _protect_declared(collector: Any, field: Any, targets: Any, using: str) -> None:
    if declared := targets.filter(discovered=False):
        models.PROTECT(collector, field, declared, using)
