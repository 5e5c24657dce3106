"""What the look reads of a process, a folder and a host."""

import re
from datetime import datetime, timedelta, timezone

from aiops.core import units
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.hosts.batches import inspect
from aiops.integrations.hosts.calls import shown_path
from aiops.integrations.hosts.onhost import inspection
from aiops.integrations.hosts.settings import read_settings, settings_in
from aiops.integrations.hosts.targets import FolderConfig, MachineTargetConfig, ProcessConfig
from incidents.catalog.models import Target
from incidents.evidence.log_times import Log
from incidents.investigation.look.lines import quoted
from incidents.investigation.look.question import ChangedFile, State, StateReader

_CONNECTIONS = ("local", "ssh")
_COMMANDS = {"supervisor": "supervisorctl", "systemd": "systemctl", "docker": "docker"}
# What a test prints before it goes on.
_MERE_WARNING = re.compile(r"(?i)\[(warn|warning|notice)\]|could not open error log")
_COMPLAINT = re.compile(
    r"(?i)\b(emerg|alert|fatal|error|fail\w*|invalid|unknown|bad|cannot)\b(?!\.)"
)
_AS_THEY_ARE = (
    *("open_files", "file_limit", "accept_queue", "close_wait", "zombies", "started_at"),
    *("waits_on_pipe", "waits_on_file_lock", "waits_on_file_system"),
)


def read_process(target: Target) -> State:
    config = ProcessConfig.model_validate(target.config)
    found = inspect(target.connection, inspection.process, config.model_dump())
    state, tree = _with_logs(found), found.get("tree", {})
    state.programs, state.ports = [*tree.get("programs", []), config.name], tree.get("ports", [])
    state.words |= {"process": config.name, "manager": _COMMANDS[config.manager]}
    if len(config.config_files) == 1:
        state.words["file"] = config.config_files[0]
    if "status" in found:
        _add_status(state, found["status"])
    if tree:
        state.add(**{name: tree[name] for name in _AS_THEY_ARE})
        state.add(frozen=len(tree["frozen"]), tree_cpu=tree["cpu"], tree_threads=tree["threads"])
        state.words["frozen_pid"] = str(next(iter(tree["frozen"]), ""))
        state.add(**{name: it for name, it in tree["cgroup"].items() if not isinstance(it, str)})
        state.words |= {name: it for name, it in tree["cgroup"].items() if isinstance(it, str)}
        state.words["pid"] = str(tree["pid"])
        if title := tree["title"]:
            state.words |= {"process_title": title[0], "titled": str(title[1])}
    state.settings = settings_in(found.get("settings", {}))
    if test := found.get("config"):
        _add_config_test(state, test)
    if (link := found.get("release")) and link["current"] not in link["releases"]:
        state.add(release_gone=1)
        state.words["release"] = link["current"]
    # A link that was pointed back at an older release is somebody's fix, and no deploy.
    if (release := found.get("release") or tree.get("release")) and release.get("newest", True):
        state.add(released_at=release["changed_at"])
        state.words["release"] = release["current"]
        state.words["previous_release"] = release.get("previous") or ""
        state.release_files = [
            ChangedFile(shown_path(path), *texts) for path, *texts in found.get("changed_files", [])
        ]
    return state


def _add_config_test(state: State, test: JsonObject) -> None:
    output = test["output"].strip().split("\n")
    lines = [it for it in output if not _MERE_WARNING.search(it)] or output
    # The read connection's user is seldom the one that may open its pid file and its keys.
    if not test["passes"] and (denied := [it for it in lines if "Permission denied" in it]):
        state.problems.append(quoted(denied[-1]))
        return
    state.add(config_fails=not test["passes"])
    # A program may first say what has passed, which version it is, or which file it reads.
    telling = next((it for it in lines if _COMPLAINT.search(it)), lines[0])
    state.words["config_error"] = quoted(telling)


def _add_status(state: State, status: JsonObject) -> None:
    ending = status["ending"]
    kind, code = ending["kind"], ending["code"]
    if status["state"] == "unhealthy":
        state.add(running=1, unhealthy=1)
    elif status["running"] or kind:
        # One that is only starting is neither yet.
        state.add(running=status["running"])
    if not kind:
        return
    state.add(stopped=kind == "stopped", exited=kind == "exited", start_fails=kind == "start fails")
    state.add(ended_at=ending["at"], started_at=ending["began"], oom_killed=ending["oom"])
    if code is not None and code < 0:
        state.words["how"] = recorded("it was killed by a signal")
    elif kind == "start fails":
        state.words["how"] = status["detail"].partition(" (")[0]
    else:
        state.add(exit_code=code)


def read_folder(target: Target) -> State:
    config = FolderConfig.model_validate(target.config)
    quota = config.quota_bytes
    found = inspect(target.connection, inspection.folder, config.path, bool(quota))
    state, content = State(), found.get("content", {})
    _add_file_system(state, found)
    if quota and content["folder_bytes"] is not None:
        free = max(quota - content["folder_bytes"], 0)
        state.add({"mountpoint": found["path"]}, disk_size=quota, disk_free=free)
    if bulk := content.get("bulk"):
        name, size = bulk
        state.words["largest"] = f"{config.path}/{shown_path(name)} ({units.figure(size, 'bytes')})"
    return state


def read_host(target: Target) -> State:
    log_files = MachineTargetConfig.model_validate(target.config).log_files
    found = inspect(target.connection, inspection.machine, log_files)
    state, memory = _with_logs(found), found["memory"]
    state.add(memory_available=memory["MemAvailable"], memory_total=memory["MemTotal"])
    state.add(load_per_core=found["load"])
    state.machine = found["boot"]
    for mount in found["mounts"]:
        _add_file_system(state, mount)
    for figure, top in found.get("top", {}).items():
        state.words[f"top_{figure}"] = f"{top['name']} ({top['pid']})"
    return state


def _add_file_system(state: State, found: JsonObject) -> None:
    labels = {"mountpoint": found["mountpoint"]}
    if found["size"]:
        state.add(labels, disk_size=found["size"], disk_free=found["free"])
    if found["inodes"]:
        state.add(labels, inodes=found["inodes"], inodes_free=found["free_inodes"])
    deleted = found.get("deleted", [])
    if (held := sum(file[1] for file in deleted)) > 0.05 * found["size"]:
        state.add(labels, deleted_open=held)
        state.words["holder"] = f"{deleted[0][2]} ({deleted[0][3]})"


def _with_logs(found: JsonObject) -> State:
    state = State(problems=found["problems"])
    for file in found["files"]:
        zone = timezone(timedelta(seconds=file["offset"]))
        written = datetime.fromtimestamp(file["written"], zone)
        state.logs.append(Log(file["text"].rstrip().split("\n"), written))
    if found.get("journal"):
        state.logs.append(Log.of_dated(found["journal"]))
    return state


READERS = [
    StateReader("process", _CONNECTIONS, read_process, read_settings=read_settings),
    StateReader("folder", _CONNECTIONS, read_folder),
    StateReader("host", _CONNECTIONS, read_host),
]
