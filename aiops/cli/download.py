import click

from aiops.connectors.embeddings import environment_embedder, local_model
from aiops.local import programs


@click.command()
def command() -> None:
    """Fetch now what would be fetched on first use, for a machine that will be offline."""
    programs.postgres_folder()
    programs.valkey()
    click.echo(f"PostgreSQL and Valkey are in {programs.cache_dir()}.")
    if (embedder := environment_embedder()) and embedder.config.base_url is None:
        local_model(embedder.config.model)
        click.echo(f"The embedding model {embedder.config.model} is ready.")
