import click

from aiops.connectors.sealing import new_key_pair


@click.command()
def command() -> None:
    """Make a key pair for write credentials.

    Give the public key to every process, and the private key only to the remediation worker.
    """
    for variable, key in new_key_pair().items():
        click.echo(f"{variable}={key}")
