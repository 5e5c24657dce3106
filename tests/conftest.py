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

LONGEST = [
    "test_every_promise_holds_through_every_kind_of_fault",
    "test_no_page_has_a_serious_finding",
    "test_on_one_machine_the_key_travels",
    "test_a_disk_that_fills_pages",
    "test_a_fault_alerts_through_alertmanager_and_mends",
    "test_a_first_run_that_fails",
    "test_a_releases_database_is_migrated",
    "test_check_plays_a_scenario_and_ends_with_its_outcome",
]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_sessionstart():
    """Tests walk through the admin's pages, which are otherwise loaded with the first request."""
    admin.autodiscover()


def pytest_collection_modifyitems(items):
    """These mostly wait, for minutes. At the end, where they would be, the cores would idle."""
    long = [item for item in items if any(name in item.nodeid for name in LONGEST)]
    items[:] = [item for item in items if item not in long]
    for place, item in enumerate(long):
        items.insert(len(items) * 2 // 3 * place // len(long), item)


def pytest_collection_finish():
    settle_heap()
