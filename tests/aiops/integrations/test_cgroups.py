"""Version 2's files, as bench.machine's kernel has them. tests/system has a real version 1."""

import pytest

from aiops.integrations.hosts.onhost import cgroups
from tests.support.looks import looked, process

FILES = {
    "cart/memory.max": "1000\n",
    "cart/memory.stat": "anon 970\nfile 20\n",
    "cart/memory.events": "low 0\nhigh 0\nmax 9\noom 3\noom_kill 2\n",
    "cart/pids.current": "5\n",
    "cart/pids.max": "max\n",
    "memory/cart/memory.limit_in_bytes": "9223372036854771712\n",
    "memory/cart/memory.stat": "rss 40\ntotal_rss 50\n",
}
IN_A_SLICE = {
    "shop.slice/memory.max": "1000\n",
    "shop.slice/memory.stat": "anon 990\n",
    "shop.slice/memory.events": "oom_kill 4\n",
    "shop.slice/pids.current": "8\n",
    "shop.slice/pids.max": "8\n",
    "shop.slice/cpu.stat": "nr_periods 10\nnr_throttled 9\n",
    "shop.slice/cart/memory.max": "2000\n",
    "shop.slice/cart/memory.stat": "anon 600\n",
    "shop.slice/cart/memory.events": "oom_kill 0\n",
    "shop.slice/cart/pids.current": "5\n",
    "shop.slice/cart/pids.max": "1133\n",
    "shop.slice/cart/cpu.stat": "usage_usec 9\n",
}


@pytest.fixture
def limits(tmp_path, monkeypatch):
    def read(files, theirs="0::/cart", ours="0::/aiops"):
        for name, text in (files | {"7/cgroup": theirs, "self/cgroup": ours}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        found = cgroups.limits(7, {it: {} for it in cgroups.cpu_periods(7)})
        return {name: it for name, it in found.items() if it}

    monkeypatch.setattr(cgroups, "_PROC", tmp_path)
    monkeypatch.setattr(cgroups, "_CGROUPS", tmp_path)
    return read


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        (
            "0::/cart",
            {"memory_limit": 1000, "cgroup_memory": 970, "cgroup_oom_kills": 2, "tasks": 5},
        ),
        # Version 1 has the memory controller, and sets no limit.
        ("4:memory:/cart\n0::/cart", {"cgroup_memory": 50, "tasks": 5}),
        ("4:memory:/\n0::/cart", {"tasks": 5}),
    ],
)
def test_each_limit_is_read_from_the_version_that_has_it(limits, theirs, expected):
    assert limits(FILES, theirs) == expected


def test_a_nearer_limit_above_its_own_is_read_and_named(limits):
    assert limits(IN_A_SLICE, "0::/shop.slice/cart") == {
        **{"cgroup_memory": 990, "memory_limit": 1000, "tasks": 8, "task_limit": 8},
        **dict.fromkeys(["memory_cgroup", "pids_cgroup", "cpu_cgroup"], "shop.slice"),
        "throttled": 0.9,
    }


def test_a_limit_that_holds_the_reader_too_is_not_the_services(limits):
    found = limits(IN_A_SLICE, "0::/shop.slice/cart", ours="0::/shop.slice/aiops")

    assert found == {"cgroup_memory": 600, "memory_limit": 2000, "tasks": 5, "task_limit": 1133}


@pytest.mark.parametrize(
    ("files", "theirs", "failure_mode"),
    [
        (
            {"cart/memory.high": "400\n", "cart/memory.stat": "anon 450\n"},
            "0::/cart",
            "memory limit reached",
        ),
        ({"cart/cgroup.events": "populated 1\nfrozen 1\n"}, "0::/cart", "cgroup frozen"),
        ({"freezer/cart/freezer.state": "FROZEN\n"}, "3:freezer:/cart", "cgroup frozen"),
    ],
)
def test_the_look_names_a_cgroup_that_holds_a_program_back(limits, files, theirs, failure_mode):
    found, _ = looked(process("shop", "app1", **limits(files, theirs)), alert="SlowRequests")

    assert found.cause.failure_mode == failure_mode
