"""The manual's pages and their examples."""

import re

from tests.support.paths import ROOT

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("aiops/integrations/*/README.md")),
]
TUTORIAL = ROOT / "docs/integrations.md"
# A block of code, and the path on the line before it if it is a whole file.
_BLOCK = re.compile(r"^(?:`(\S+)`:\n\n)?(````?)(\w*)\n(.*?)^\2$", re.S | re.M)


def examples(page, *languages):
    """But for the tutorial's files, which only work together."""
    found = _BLOCK.findall(page.read_text())
    return [text for path, _, language, text in found if language in languages and not path]


def example_with(words):
    (found,) = (it for page in PAGES for it in examples(page, "yaml", "python") if words in it)
    return found


def tutorial_files():
    return {path: text for path, _, _, text in _BLOCK.findall(TUTORIAL.read_text()) if path}
