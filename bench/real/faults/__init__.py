"""The faults and false alarms, by name. `bench/real/fault.py` says how to write one."""

import importlib
import runpy
from collections import defaultdict

from bench.real.fault import Fault

_MODULES = "databases", "caches", "services", "proxies", "queues", "monitoring", "pairs"


def load(module):
    """The faults in a module, which is given by its dotted name or as a .py file."""
    is_file = module.endswith(".py")
    names = runpy.run_path(module) if is_file else vars(importlib.import_module(module))
    return {found.name: found for found in names.values() if isinstance(found, Fault)}


def _spread(faults):
    """Each component's faults evenly over the run, so that one's traces fade before the next."""
    by_component = defaultdict(list)
    for fault in faults:
        by_component[fault.causes[0].component if fault.causes else None].append(fault)
    places = {
        fault.name: (number + (offset + 0.5) / len(by_component)) / len(group)
        for offset, group in enumerate(by_component.values())
        for number, fault in enumerate(group)
    }
    return {fault.name: fault for fault in sorted(faults, key=lambda fault: places[fault.name])}


FAULTS = _spread([fault for name in _MODULES for fault in load(f"{__name__}.{name}").values()])
