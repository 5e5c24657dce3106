"""Files and scripts on a machine, for tests that reach it directly and through sshd."""

import os
import time

from remediation.scripts.models import Command


def write(path, days_old=10, size=100):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * size)
    os.utime(path, (time.time() - days_old * 86400,) * 2)
    return path


POOL = """
path = sys.argv[0] + ".size"
size = int(open(path).read()) + sum(map(int, sys.argv[2:])) * {"grow": 1}.get(sys.argv[1], -1)
open(path, "w").write(str(size))
print(size)
"""


def register(machine, **fields):
    target = machine.target("host")
    command = Command(name="script", **fields)
    command.full_clean()
    command.save()
    command.targets.add(target)
    return target


def register_pool(machine):
    pool = machine.install("pool", POOL)
    (size := machine.programs / "pool.size").write_text("10")
    target = register(
        machine,
        argv=[pool, "grow", "{by}"],
        undo_argv=[pool, "shrink", "{by}"],
        status_argv=[pool, "show"],
        parameters={"by": {"type": "integer", "max": 9}},
    )
    return target, size


SYSTEMCTL = """
calls = sys.argv[0] + ".calls"
with open(calls, "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
starts = open(calls).read().count('"restart"')
if sys.argv[1] == "show":
    print("LoadState=" + ("loaded" if sys.argv[-1] == "cart.service" else "not-found"))
    print("ActiveState=active\\nSubState=running" if starts else "ActiveState=failed")
    print(f"MainPID={starts}\\nInvocationID={starts:032}\\nResult=oom-kill\\nNRestarts=5")
    print(f"InactiveExitTimestampMonotonic={starts}")
"""
