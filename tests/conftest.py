from pathlib import Path

import pytest
from django.contrib import admin
from hypothesis import settings

from aiops.core.memory import settle_heap

pytest.register_assert_rewrite("tests.support")

# Every module in support/ may offer fixtures.
pytest_plugins = [
    f"tests.support.{path.stem}" for path in sorted(Path(__file__).parent.glob("support/[!_]*.py"))
]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_sessionstart():
    """Tests walk through the admin's pages, which are otherwise loaded with the first request."""
    admin.autodiscover()


def pytest_collection_modifyitems(items):
    """These mostly wait, for minutes. At the end, where they would be, the cores would idle."""
    long = [item for item in items if item.get_closest_marker("long")]
    items[:] = [item for item in items if item not in long]
    for place, item in enumerate(long):
        items.insert(len(items) * 2 // 3 * place // len(long), item)


def pytest_collection_finish():
    settle_heap()
