import json
from pathlib import Path

import click

from aiops.core.errors import RefusedError


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--explain", is_flag=True, help="Add whether it is sure, and each service's reason.")
def command(folder: Path, explain: bool) -> None:
    """Rank the services of recorded cases as root causes, one JSON line a case.

    FOLDER is one case or holds several. A case that cannot be read is reported, and the rest
    are still ranked.
    """
    from incidents.investigation.ranker.folders import case_folders, read_case
    from incidents.investigation.ranker.scoring import rank

    unreadable = False
    for path in case_folders(folder):
        try:
            case = read_case(path)
        except RefusedError as error:
            click.echo(f"Error: {error}", err=True)
            unreadable = True
            continue
        if not case.times[0] < case.onset <= case.times[-1]:
            click.echo(f"Warning: {path} needs samples both before and around its alert.", err=True)
        ranking = rank(case)
        line: dict[str, object] = {
            "case": path.name or path.resolve().name,
            "ranking": [ranked.service for ranked in ranking.services],
        }
        if explain:
            line["verdict"] = "stands out" if ranking.sure else "not sure"
            line["reasons"] = {ranked.service: ranked.reason for ranked in ranking.services}
        click.echo(json.dumps(line))
    if unreadable:
        raise SystemExit(1)
