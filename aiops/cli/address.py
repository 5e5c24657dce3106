"""The options with which `connect` and `diagnose` get through to a server."""

import os
from collections.abc import Callable
from typing import Any, TextIO, TypeVar

import click

from aiops.connectors.recognition import Address

F = TypeVar("F", bound=Callable[..., Any])

SECRETS_HELP = (
    "For Basic authentication write https://USER@HOST and set AIOPS_PROMETHEUS_PASSWORD, or put "
    "the password into the URL. For a bearer token set AIOPS_PROMETHEUS_TOKEN."
)


def address_options(command: F) -> F:
    tenant = click.option("--tenant", default="", help="Sent as the header X-Scope-OrgID.")
    ca_file = click.option(
        "--ca-file", type=click.File(errors="replace"), help="The certificate of a private CA."
    )
    return tenant(ca_file(command))


def kubeconfig_options(command: F) -> F:
    file = click.option(
        "--kubeconfig",
        metavar="[FILE]",
        is_flag=False,
        flag_value="",
        help="A Kubernetes cluster. With no FILE, the one that kubectl uses.",
    )
    context = click.option(
        "--context", default="", help="Of the kubeconfig; by default, its current one."
    )
    within = click.option("--namespace", "-n", "namespaces", multiple=True, help="By default, all.")
    return file(context(within(command)))


def address_from(url: str, tenant: str, ca_file: TextIO | None) -> Address:
    """Secrets are no options, which every user of the machine could read."""
    return Address(
        url,
        password=os.environ.get("AIOPS_PROMETHEUS_PASSWORD", ""),
        token=os.environ.get("AIOPS_PROMETHEUS_TOKEN", ""),
        tenant=tenant,
        ca_certificate=ca_file.read() if ca_file else "",
    )
