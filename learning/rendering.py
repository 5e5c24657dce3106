"""Markdown that anybody may have written, shown with no HTML, script or image of its own."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import slugify
from markdown_it import MarkdownIt
from markdown_it.token import Token

from learning.chunking import split_front_matter
from learning.knowledge import source_of
from learning.models import KnowledgeChunk, KnowledgeDocument
from learning.retrieval.terms import terms_of

EXCERPT_LENGTH = 240

_EXTRAS = ["table", "strikethrough"]
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(_EXTRAS)
# As the viewer of an exported file reads it.
_WITH_HTML = MarkdownIt("commonmark").enable(_EXTRAS)
_WEB = ("http://", "https://", "mailto:")
# A backslash and what it escapes, or the start of a tag, an image or a link's definition.
_ACTIVE = re.compile(r"\\.|(<|(?<=!)\[|(?<=\]):)")
_ODD_LINK = re.compile(r"(?<=\])\((?!https?://|mailto:)")


def markdown_html(text: str) -> SafeString:
    """For words that stand under a heading of the second level."""
    tokens = _MARKDOWN.parse(text)
    _tame(tokens, {}, headings_from=3)
    return _html(tokens)


def safe_markdown(text: str) -> str:
    """For a file, whose viewer may allow all that we do not. Code stays as it was typed."""
    if _is_active(text):
        text = _ODD_LINK.sub(r"\\(", _ACTIVE.sub(lambda it: f"\\{it[1]}" if it[1] else it[0], text))
    lines = text.split("\n")
    for token in _MARKDOWN.parse(f"{text}\n\nthe next section"):
        start, end = token.map or (0, 0)
        if token.type == "heading_open" and token.markup in ("#", "##"):
            lines[start] = lines[start].replace("#", "###", 1)
        elif token.type == "fence" and end > len(lines) + 1:
            # Left open, it would swallow the sections after it.
            lines.append(token.markup)
    return "\n".join(lines)


def document_html(document: KnowledgeDocument) -> SafeString:
    """Each passage has the anchor `passage-N`, where a citation of it leads."""
    source, chunks = source_of(document), list(document.chunks.all())
    if document.name.lower().endswith(".txt"):
        return _plain_html(source, chunks)
    title, text = split_front_matter(source)
    tokens = _MARKDOWN.parse(text)
    if title and not any(token.tag == "h1" for token in tokens):
        tokens = _MARKDOWN.parse(text := f"# {title}\n\n{text}")
    _tame(tokens, _links_within(document, tokens), headings_from=2)
    return _html(list(_anchored(tokens, text, chunks)))


def excerpt(markdown: str, asked: str = "") -> SafeString:
    """A passage's words without its markup, around what was asked for, which is marked."""
    text = " ".join(" ".join(_words(_MARKDOWN.parse(markdown))).split())
    wanted = sorted({*terms_of(asked), *re.findall(r"\d+", asked)}, key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, wanted)) or '(?!)'})", re.IGNORECASE)
    first = pattern.search(text)
    start = max(min(first.start() - 60, len(text) - EXCERPT_LENGTH), 0) if first else 0
    end = start + EXCERPT_LENGTH
    pieces = pattern.split("…" * (start > 0) + text[start:end] + "…" * (end < len(text)))
    marked = format_html_join(
        "", "{}<mark>{}</mark>", zip(pieces[:-1:2], pieces[1::2], strict=True)
    )
    return format_html("{}{}", marked, pieces[-1])


def _html(tokens: list[Token]) -> SafeString:
    return mark_safe(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _walk(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _walk(token.children or [])


def _words(tokens: Sequence[Token]) -> Iterator[str]:
    for token in tokens:
        inline = token.children or [token]
        yield "".join(" " if it.type.endswith("break") else it.content for it in inline)


def _is_active(text: str) -> bool:
    defined: dict[str, object] = {}
    for token in _walk(_WITH_HTML.parse(text, defined)):
        odd_link = token.type == "link_open" and not str(token.attrs["href"]).startswith(_WEB)
        if odd_link or token.type in ("html_block", "html_inline", "image"):
            return True
    # Our parser takes a link to a script for text, and another may not.
    return bool(defined or _ODD_LINK.search(text))


def _tame(tokens: list[Token], within: dict[str, str], headings_from: int) -> None:
    """`within` has the addresses of our own pages, by what links call them."""
    for at, token in enumerate(tokens):
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + headings_from - 1, 6)}"
        if token.type == "heading_open":
            token.attrSet("id", _heading_id(tokens[at + 1].content))
        # The content security policy allows no style, which is how a column is aligned.
        if style := token.attrs.pop("style", ""):
            token.attrSet("class", str(style).removeprefix("text-align:"))
        if token.type == "table_open":
            # It may scroll sideways, which the keyboard must be able to do.
            token.attrSet("tabindex", "0")
        if token.children:
            token.children = list(_tamed_inline(token.children, within))


def _tamed_inline(tokens: list[Token], within: dict[str, str]) -> Iterator[Token]:
    linked = False
    for token in tokens:
        if token.type == "image":
            # Loading it would tell its host who reads the page, so it is at most a link.
            address = str(token.attrs["src"])
            text = Token(
                "text", "", 0, content=f"[{token.content or posixpath.basename(address)[:80]}]"
            )
            if address.lower().startswith(_WEB) and not linked:
                opening = Token("link_open", "a", 1, attrs={"href": address, "rel": "noreferrer"})
                yield from (opening, text, Token("link_close", "a", -1))
            else:
                yield text
        elif token.type == "link_open":
            address = _address(str(token.attrs["href"]), within)
            if linked := bool(address):
                token.attrs |= {"href": address, "rel": "noreferrer"}
                yield token
        elif token.type == "link_close":
            if linked:
                yield token
            linked = False
        else:
            yield token


def _address(href: str, within: dict[str, str]) -> str:
    """Empty if it leads nowhere that we know."""
    if href.lower().startswith(_WEB):
        return href
    path, _hash, heading = href.partition("#")
    if path and path not in within:
        return ""
    return within.get(path, "") + (f"#{_heading_id(unquote(heading))}" if heading else "")


def _heading_id(title: str) -> str:
    """With a prefix, so that a document cannot take the id of a part of the page."""
    return f"heading-{slugify(title, allow_unicode=True)}"


def _links_within(document: KnowledgeDocument, tokens: list[Token]) -> dict[str, str]:
    paths = {str(it.attrs["href"]).partition("#")[0] for it in _walk(tokens) if "href" in it.attrs}
    folder = posixpath.dirname(document.name)
    names = {
        path: posixpath.normpath(posixpath.join(folder, unquote(path))).replace("\0", "")
        for path in paths
        if path and not path.lower().startswith(_WEB)
    }
    known = KnowledgeDocument.objects.filter(name__in=names.values()).only("name")
    urls = {each.name: each.get_absolute_url() for each in known}
    return {path: urls[name] for path, name in names.items() if name in urls}


def _starts(text: str, chunks: Sequence[KnowledgeChunk]) -> Iterator[tuple[int, int]]:
    """Each passage's position, and the offset in `text` at which it begins."""
    end = 0
    for chunk in chunks:
        lines = [line.strip() for line in chunk.text.split("\n") if line.strip()]
        for number, line in enumerate(lines):
            # A heading may have the same words, so the start of a line is tried first.
            found = text.find(f"\n{line}", max(end - 1, 0), end + 2000) + 1 or text.find(line, end)
            start = end if found < 0 else found
            end = start + (len(line) if found >= 0 else 0)
            if number == 0:
                yield chunk.position, start


def _anchored(tokens: list[Token], text: str, chunks: Sequence[KnowledgeChunk]) -> Iterator[Token]:
    """An anchor goes before the block in which a passage begins, or before that block's heading."""
    blocks = [(at, it) for at, it in enumerate(tokens) if it.map and it.level == 0]
    first_lines = [(token.map or [0])[0] for _at, token in blocks]
    breaks = [found.end() for found in re.finditer("\n", text)]
    anchors: dict[int, list[int]] = defaultdict(list)
    for position, offset in _starts(text, chunks) if blocks else ():
        block = max(bisect_right(first_lines, bisect_right(breaks, offset)) - 1, 0)
        block -= block > 0 and blocks[block - 1][1].type == "heading_open"
        anchors[blocks[block][0]].append(position)
    for at, token in enumerate(tokens):
        for position in anchors.get(at, ()):
            anchor = f'<span id="passage-{position}" class="passage"></span>'
            yield Token("html_block", "", 0, content=anchor)
        yield token


def _plain_html(text: str, chunks: Sequence[KnowledgeChunk]) -> SafeString:
    starts = list(_starts(text, chunks))
    cuts = [0, *(offset for _position, offset in starts[1:]), len(text)]
    passages = ((it[0], text[cuts[at] : cuts[at + 1]]) for at, it in enumerate(starts))
    return format_html_join("", '<pre id="passage-{}" class="plain">{}</pre>', passages)
