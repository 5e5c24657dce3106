"""Makes a connection of a kubeconfig, as kubectl would read it.

It may run the command that the file names, so only a user's own command line may call it.
"""

import base64
import json
import os
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import yaml
from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.connectors.logins import Login
from aiops.connectors.models import Connection
from aiops.core.errors import RefusedError, describe
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes import read_account
from aiops.integrations.kubernetes.client import KubernetesConfig
from aiops.integrations.kubernetes.workloads import dig

_PLUGIN_SECONDS = 120


def login_from(path: str, context: str = "", namespaces: Sequence[str] = ()) -> Login:
    """With no `path`, the files that kubectl uses. Raises RefusedError."""
    paths = (path or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    files = [Path(it).expanduser() for it in paths if it]
    # Of a list, kubectl passes over those that do not exist.
    read = {it: _read(it) for it in [it for it in files if it.exists()] or files}
    current = next(filter(None, (it.get("current-context") for it in read.values())), "")
    if not (name := context or current):
        raise RefusedError(_("The kubeconfig has no current context. Name one with --context."))
    _folder, chosen = _entry(read, "context", name)
    folder, cluster = _entry(read, "cluster", chosen.get("cluster", ""))
    config = {
        "url": cluster.get("server", ""),
        "ca_certificate": _pem(cluster, "certificate-authority", folder),
        "verify_certificate": not cluster.get("insecure-skip-tls-verify"),
        "server_name": cluster.get("tls-server-name", ""),
        "namespaces": list(namespaces),
    }
    try:
        KubernetesConfig.model_validate(config)
    except ValidationError as error:
        why = _("The cluster of the context %(name)s cannot be used: %(why)s")
        raise RefusedError(why % {"name": name, "why": describe(error)}) from None
    connection = Connection(name=name, kind="kubernetes", config=config)
    folder, user = _entry(read, "user", chosen["user"]) if chosen.get("user") else (folder, {})
    connection.set_secrets(_credentials(folder, user, cluster) if user else {})
    offer = _("Make the read-only account %(name)s in the namespace %(namespace)s, and use that?")
    return Login(
        connection,
        lasting=not (user.get("exec") or user.get("auth-provider")),
        objections=read_account.objections,
        offer=offer % {"name": read_account.NAME, "namespace": read_account.NAMESPACE},
        make_account=partial(read_account.make_account, connection),
    )


def _read(path: Path) -> JsonObject:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        why = _("The kubeconfig %(path)s cannot be read: %(why)s")
        raise RefusedError(why % {"path": path, "why": error.strerror}) from None
    except yaml.YAMLError:
        # The parser's message quotes the line, which may hold a token.
        content = ""
    if not isinstance(content, dict | None):
        raise RefusedError(_("%(path)s is no kubeconfig.") % {"path": path})
    return content or {}


def _entry(files: dict[Path, JsonObject], kind: str, name: str) -> tuple[Path, JsonObject]:
    """With the folder that its paths are relative to. The first file that has it counts."""
    entries = [
        (path, it) for path, content in files.items() for it in content.get(f"{kind}s") or []
    ]
    for path, entry in entries:
        if entry.get("name") == name:
            return path.parent, entry.get(kind) or {}
    names = ", ".join(str(it.get("name")) for _path, it in entries) or "–"
    why = _("The kubeconfig has no %(kind)s called %(name)r. It has: %(names)s.")
    raise RefusedError(why % {"kind": kind, "name": name, "names": names})


def _pem(entry: JsonObject, key: str, folder: Path) -> str:
    try:
        if data := entry.get(f"{key}-data"):
            return base64.b64decode(data).decode()
        return (folder / entry[key]).read_text() if entry.get(key) else ""
    except (OSError, ValueError) as error:
        why = _("The kubeconfig's %(key)s cannot be read: %(why)s")
        raise RefusedError(why % {"key": key, "why": error}) from None


def _credentials(folder: Path, user: JsonObject, cluster: JsonObject) -> JsonObject:
    if unsupported := sorted(user.keys() & {"as", "as-groups", "password"}):
        why = _("The kubeconfig's user has %(key)s, which is not supported.")
        raise RefusedError(why % {"key": unsupported[0]})
    given = _run_plugin(user["exec"], folder, cluster) if user.get("exec") else {}
    token = user.get("token") or _pem(user, "tokenFile", folder)
    return {
        "token": token
        or given.get("token")
        or dig(user, "auth-provider", "config", "id-token")
        or "",
        "client_certificate": given.get("clientCertificateData")
        or _pem(user, "client-certificate", folder),
        "client_key": given.get("clientKeyData") or _pem(user, "client-key", folder),
    }


def _run_plugin(plugin: JsonObject, folder: Path, cluster: JsonObject) -> JsonObject:
    """lightkube's own way knows neither the protocol's v1 nor certificates."""
    command = plugin.get("command", "")
    spec: JsonObject = {"interactive": os.isatty(0)}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {k: v for k, v in cluster.items() if k != "extensions"}
    asked = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    env = {it["name"]: it["value"] for it in plugin.get("env") or []}
    try:
        # What it writes to standard error is for the user: a link to log in by, or why it fails.
        output = subprocess.run(
            [
                folder.absolute() / command if os.sep in command else command,
                *(plugin.get("args") or []),
            ],
            env=os.environ | env | {"KUBERNETES_EXEC_INFO": json.dumps(asked)},
            stdout=subprocess.PIPE,
            timeout=_PLUGIN_SECONDS,
            check=True,
        ).stdout
        return json.loads(output)["status"]
    except OSError as error:
        why = f"{error.strerror}. {plugin.get('installHint', '')}"
    except subprocess.CalledProcessError as error:
        why = _("it ended with status %(status)s.") % {"status": error.returncode}
    except (subprocess.TimeoutExpired, ValueError, KeyError, TypeError):
        why = _("it gave no credential.")
    failed = _("The kubeconfig logs in with %(command)s, and that failed: %(why)s")
    raise RefusedError((failed % {"command": command, "why": why}).strip())
