"""`--quick` leaves out the system tests, and those that `--record-slow` has listed as slow."""

from collections import Counter

from tests.support.paths import ROOT

SLOW = ROOT / "tests/slow.txt"
# Of all four workers together. With their start, that is under three minutes on two cores.
QUICK_SECONDS = 400
_seconds, _cases = Counter(), Counter()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out system and slow tests.")
    parser.addoption("--record-slow", action="store_true", help="Write tests/slow.txt anew.")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--quick") and collection_path == ROOT / "tests/system":
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        slow = set(SLOW.read_text().split())
        config.hook.pytest_deselected(items=[it for it in items if _function(it.nodeid) in slow])
        items[:] = [it for it in items if _function(it.nodeid) not in slow]


def pytest_runtest_logreport(report):
    if not report.nodeid.startswith("tests/system/"):
        _seconds[_function(report.nodeid)] += report.duration
        _cases[_function(report.nodeid)] += report.when == "call"


def pytest_terminal_summary(config):
    if config.getoption("--record-slow") and not hasattr(config, "workerinput"):
        SLOW.write_text("".join(f"{name}\n" for name in sorted(slowest(_seconds, _cases))))


def slowest(seconds, cases):
    """The tests that no longer fit, when those with the quickest cases go first."""
    used = 0
    for name in sorted(seconds, key=lambda name: seconds[name] / (cases[name] or 1)):
        if (used := used + seconds[name]) > QUICK_SECONDS:
            yield name


def _function(node):
    return node.partition("[")[0].partition("@")[0]
