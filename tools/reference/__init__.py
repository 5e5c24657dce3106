"""Makes the manual's reference pages from the code.

python -m tools.reference    # refreshes the copies in docs/reference
"""

import os
import sys
from importlib import import_module

import django

PAGES = "actions commands configuration environment integrations limits probes runbooks signs"
_NOTE = "<!-- Made from the code by `python -m tools.reference`. Do not edit. -->\n\n"


def pages() -> dict[str, str]:
    """The Markdown of each, by its path under docs/."""
    if "aiops.settings" not in sys.modules:
        # No database is asked, but the settings want an address and a key.
        os.environ.setdefault("DATABASE_URL", "postgresql:///unused")
        os.environ.setdefault("AIOPS_SECRET_KEY", "unused")
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
        django.setup()
    return {
        f"reference/{name}.md": _NOTE
        + "\n\n".join(import_module(f".{name}", __name__).page())
        + "\n"
        for name in PAGES.split()
    }
