from itertools import count
from typing import Any

from django.db.models import QuerySet


def unused_name(stem: str, rows: QuerySet[Any]) -> str:
    """`stem` or, if a row has that name, the first of stem-2, stem-3 and so on that none has."""
    taken = set(rows.filter(name__startswith=stem).values_list("name", flat=True))
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)
