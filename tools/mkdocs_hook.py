"""Adds to the manual what lies outside docs/: the reference as the code has it now, each
integration's README, and the files that pages link to. So one link works here and on a git host.
"""

import os
import re
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
sys.path.insert(0, str(ROOT))

from tools import reference  # noqa: E402

_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def _readmes() -> dict[Path, str]:
    found = sorted(ROOT.glob("aiops/integrations/*/README.md"))
    return {path: f"technologies/{path.parent.name}.md" for path in found}


def on_config(config: MkDocsConfig) -> None:
    config.nav.insert(-1, {"Integrations": list(_readmes().values())})


def on_files(files: Files, config: MkDocsConfig) -> Files:
    places = {DOCS / file.src_uri: file.src_uri for file in files.documentation_pages()}
    places |= _readmes() | {ROOT / "CHANGELOG.md": "changelog.md"}
    generated = reference.pages()

    def put(place: str, content: str | bytes) -> None:
        if old := files.get_file_from_path(place):
            files.remove(old)
        files.append(File.generated(config, place, content=content))

    for source, place in places.items():

        def followed(link: re.Match[str], source: Path = source, place: str = place) -> str:
            target = (source.parent / link[0]).resolve()
            if target.is_relative_to(DOCS):
                there = target.relative_to(DOCS).as_posix()
            elif not (there := places.get(target, "")):
                there = f"files/{os.path.relpath(target, ROOT)}.txt"
                # Otherwise MkDocs reports the link.
                if target.is_file():
                    put(there, target.read_bytes())
            return os.path.relpath(there, Path(place).parent)

        put(place, _LINK.sub(followed, generated.get(place) or source.read_text("utf-8")))
    return files
