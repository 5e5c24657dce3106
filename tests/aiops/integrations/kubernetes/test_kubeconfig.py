import base64
import json
import os
import sys

import pytest
import yaml

from aiops.core.errors import RefusedError
from aiops.integrations.kubernetes.kubeconfig import login_from

CONTEXT = {"contexts": [{"name": "prod", "context": {"cluster": "c", "user": "u"}}]}
CLUSTER = {"clusters": [{"name": "c", "cluster": {"server": "https://k8s.example.com"}}]}


def write(path, **content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(content))
    return str(path)


def with_user(folder, user):
    users = [{"name": "u", "user": user}]
    return write(
        folder / "config", **CONTEXT, **CLUSTER, users=users, **{"current-context": "prod"}
    )


def test_files_are_merged_and_each_ones_paths_are_its_own(tmp_path, monkeypatch):
    user = {"client-certificate": "ada.crt", "client-key-data": base64.b64encode(b"KEY").decode()}
    users = write(tmp_path / "users/config", users=[{"name": "u", "user": user}])
    (tmp_path / "users/ada.crt").write_text("CERTIFICATE")
    files = [str(tmp_path / "absent"), write(tmp_path / "config", **CONTEXT, **CLUSTER), users]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))

    connection = login_from("", "prod").connection

    assert connection.config["url"] == "https://k8s.example.com"
    assert connection.secrets() == {
        "token": "",
        "client_certificate": "CERTIFICATE",
        "client_key": "KEY",
    }


def test_a_plugin_gets_its_environment_and_the_protocols_question(tmp_path):
    code = "import json, os; e = os.environ; k = json.loads(e['KUBERNETES_EXEC_INFO'])['kind']"
    code += "; print(json.dumps({'status': {'token': e['PROFILE'] + k}}))"
    plugin = {
        "command": sys.executable,
        "args": ["-c", code],
        "env": [{"name": "PROFILE", "value": "a-"}],
    }

    assert (
        login_from(with_user(tmp_path, {"exec": plugin})).connection.secrets()["token"]
        == "a-ExecCredential"
    )


@pytest.mark.parametrize(
    ("user", "said"),
    [
        ({"exec": {"command": "./absent", "installHint": "Install it."}}, "Install it."),
        ({"exec": {"command": sys.executable, "args": ["-c", "exit(3)"]}}, "ended with status 3"),
        (
            {"exec": {"command": sys.executable, "args": ["-c", f"print({json.dumps({})!r})"]}},
            "gave no credential",
        ),
        ({"client-key": "absent.key"}, "client-key cannot be read"),
        ({"token": "t", "as": "ada"}, "has as, which is not supported"),
    ],
)
def test_a_login_that_cannot_work_says_why(tmp_path, user, said):
    with pytest.raises(RefusedError, match=said):
        login_from(with_user(tmp_path, user))


def test_a_file_that_does_not_parse_is_not_quoted(tmp_path):
    (tmp_path / "config").write_text("users: [{token: sesame")

    with pytest.raises(RefusedError, match="is no kubeconfig") as refusal:
        login_from(str(tmp_path / "config"))

    assert "sesame" not in str(refusal.value)
