"""Cuts Markdown or plain text into passages that each keep their headings."""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise, zip_longest

from markdown_it import MarkdownIt
from markdown_it.token import Token

CHUNK_LENGTH = 1200
HEADING_LENGTH = 200

# Settings for a site generator, in YAML or TOML. Prose between two rules has no key at its start.
_FRONT_MATTER = re.compile(
    r"\s*+(?:---[ \t]*\n(?=(?:#.*\n)*+[\w\"'-]++:\s)(?P<yaml>(?:.*\n)*?)(?:---|\.\.\.)"
    r"|\+\+\+[ \t]*\n(?P<toml>(?:.*\n)*?)\+\+\+)[ \t]*(?:\n|\Z)"
)
_TITLE = re.compile(r"^title *[:=] *(.+)", re.MULTILINE)


def split_front_matter(text: str) -> tuple[str, str]:
    """The title that it gives, if any, and the text after it."""
    if not (front := _FRONT_MATTER.match(text)):
        return "", text
    title = _TITLE.search(front["yaml"] or front["toml"] or "")
    return title[1].strip("\"' ")[:HEADING_LENGTH] if title else "", text[front.end() :]


def chunks_of(text: str) -> Iterator[tuple[str, str]]:
    """(heading path, passage). A block is split only if it is too long by itself."""
    title, text = split_front_matter(text)
    # It stands for the top heading, until there is one.
    headings, passage = {"h1": title} if title else {}, ""

    def path() -> str:
        return " > ".join(headings.values())

    for heading_level, block in _blocks(text):
        if passage and (heading_level or len(passage) + len(block) + 2 > CHUNK_LENGTH):
            yield path(), passage
            passage = ""
        if heading_level:
            headings = {level: title for level, title in headings.items() if level < heading_level}
            headings[heading_level] = block
        else:
            passage = f"{passage}\n\n{block}" if passage else block
    if passage:
        yield path(), passage


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """("h2", title) or ("", source of a paragraph, list, table or code block)."""
    lines = text.split("\n")
    tokens = MarkdownIt().disable("inline").parse(text)
    titles = {id(token): inner.content for token, inner in pairwise(tokens)}
    blocks = [token for token in tokens if token.map and token.level == 0]
    for token, following in zip_longest(blocks, blocks[1:]):
        if _heads_something(token, following) and len(titles[id(token)]) <= HEADING_LENGTH:
            yield token.tag, titles[id(token)]
            continue
        if token.type == "hr":
            continue
        piece, (start, end) = "", token.map or (0, 0)
        for line in lines[start:end]:
            for part in textwrap.wrap(line, CHUNK_LENGTH) if len(line) > CHUNK_LENGTH else [line]:
                if piece and len(piece) + len(part) > CHUNK_LENGTH:
                    yield "", piece.rstrip()
                    piece = ""
                piece += f"{part}\n"
        if piece.strip():
            yield "", piece.rstrip()


def _heads_something(token: Token, following: Token | None) -> bool:
    """A heading with nothing under it is kept as text, or it would be lost."""
    if token.type != "heading_open" or following is None:
        return False
    return following.type != "heading_open" or following.tag > token.tag
