"""Machines, with their services, folders and logs."""

from django.utils.translation import gettext_lazy

from aiops.connectors import ssh
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.machines import MachineConfig
from aiops.core.registry import Integration
from aiops.core.types import Schema
from aiops.integrations.hosts import local, logs, probes
from aiops.integrations.hosts.actions.clean_disk import CleanDisk
from aiops.integrations.hosts.actions.reload_config import ReloadConfig
from aiops.integrations.hosts.actions.restart_process import RestartProcess
from aiops.integrations.hosts.actions.rollback_release import RollbackRelease
from aiops.integrations.hosts.actions.run_script import RunScript
from aiops.integrations.hosts.calls import try_host
from aiops.integrations.hosts.config_files import ConfigFiles
from aiops.integrations.hosts.config_test import ConfigTest
from aiops.integrations.hosts.releases import Release
from aiops.integrations.hosts.search import HOST_ACCESS
from aiops.integrations.hosts.state import READERS
from aiops.integrations.hosts.targets import TARGET_KINDS

integration = Integration(
    name="hosts",
    title=gettext_lazy("Hosts"),
    connections=[
        ConnectionKind("local", MachineConfig, Schema, try_host, client=local.start_python),
        ConnectionKind("ssh", ssh.SshConfig, ssh.SshSecrets, try_host, client=ssh.start_python),
    ],
    probes=[
        probes.ProcessStatus,
        probes.DiskUsage,
        probes.DeletedOpenFiles,
        probes.Memory,
        probes.Processes,
        logs.FileLogs,
        logs.JournalLogs,
        ConfigFiles,
        ConfigTest,
        Release,
    ],
    actions=[CleanDisk, ReloadConfig, RollbackRelease, RunScript],
    target_kinds=TARGET_KINDS,
    restarts=[RestartProcess],
    readers=READERS,
    host_access=HOST_ACCESS,
)
