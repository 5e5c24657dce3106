"""`--quick` leaves out the tests that start outside servers or a browser."""

from tests.support.paths import ROOT


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out tests/system.")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--quick") and collection_path == ROOT / "tests/system":
        return True
    return None
