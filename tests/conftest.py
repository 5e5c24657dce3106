from pathlib import Path

import pytest
from hypothesis import settings

from aiops.core.memory import settle_heap

pytest.register_assert_rewrite("tests.support")

# Every module in support/ may offer fixtures.
pytest_plugins = [
    f"tests.support.{path.stem}" for path in sorted(Path(__file__).parent.glob("support/[!_]*.py"))
]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The longest go first, so that no worker is left with one at the end."""
    longest = ("/test_fault_run.py", "/test_accessibility.py")
    items.sort(key=lambda item: not item.nodeid.partition("::")[0].endswith(longest))


def pytest_collection_finish():
    settle_heap()
