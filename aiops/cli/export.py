import click

from aiops.config.export import export_configuration
from aiops.core import yamlfile


@click.command()
def command() -> None:
    """Print the configuration as YAML that `aiops apply` reads."""
    click.echo("# Secrets are not exported. Applying this file leaves stored ones as they are.")
    click.echo(yamlfile.dump(export_configuration()), nl=False)
