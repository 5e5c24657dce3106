"""Cuts Markdown or plain text into passages that each keep their headings."""

import textwrap
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt

CHUNK_LENGTH = 1200


def chunks_of(text: str) -> Iterator[tuple[str, str]]:
    """(heading path, passage). A block is split only if it is too long by itself."""
    headings: dict[str, str] = {}
    passage = ""

    def path() -> str:
        return " > ".join(headings.values())

    for heading_level, block in _blocks(text):
        if passage and (heading_level or len(passage) + len(block) + 2 > CHUNK_LENGTH):
            yield path(), passage
            passage = ""
        if heading_level:
            headings = {level: title for level, title in headings.items() if level < heading_level}
            headings[heading_level] = block[:200]
        else:
            passage = f"{passage}\n\n{block}" if passage else block
    if passage:
        yield path(), passage


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """("h2", title) or ("", source of a paragraph, list, table or code block)."""
    lines = text.split("\n")
    for token, following in pairwise([*MarkdownIt().disable("inline").parse(text), None]):
        if not (token and token.map and token.level == 0):
            continue
        if token.type == "heading_open" and following:
            yield token.tag, following.content
            continue
        piece = ""
        for line in lines[slice(*token.map)]:
            for part in textwrap.wrap(line, CHUNK_LENGTH) if len(line) > CHUNK_LENGTH else [line]:
                if piece and len(piece) + len(part) > CHUNK_LENGTH:
                    yield "", piece.rstrip()
                    piece = ""
                piece += f"{part}\n"
        if piece.strip():
            yield "", piece.rstrip()
