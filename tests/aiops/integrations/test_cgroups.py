"""The files of version 2, as the kernel documents them. tests/system has a real version 1."""

import pytest

from aiops.integrations.hosts.onhost import procfs

FILES = {
    "cart/memory.max": "1000\n",
    "cart/memory.stat": "anon 970\nfile 20\n",
    "cart/memory.events": "low 0\nhigh 0\nmax 9\noom 3\noom_kill 2\n",
    "cart/pids.current": "5\n",
    "cart/pids.max": "max\n",
    "memory/cart/memory.limit_in_bytes": "9223372036854771712\n",
    "memory/cart/memory.stat": "rss 40\ntotal_rss 50\n",
}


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
def test_each_limit_is_read_from_the_version_that_has_it(tmp_path, monkeypatch, theirs, expected):
    for name, text in (FILES | {"7/cgroup": theirs, "self/cgroup": "0::/aiops"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(procfs, "_PROC", tmp_path)
    monkeypatch.setattr(procfs, "_CGROUPS", tmp_path)

    assert {name: it for name, it in procfs._limits(7).items() if it is not None} == expected
