"""Prints the manual's list of signs.

python -m tools.signs > docs/signs.md
"""

import os

import django

_HEAD = """# Failure modes

These are the failure modes that [the look](look.md) can find, by integration. A runbook names them
under `detect.findings`. `python -m tools.signs` makes this page from the `signs.yaml` files.

| Integration | Can fail or slow requests | Risks and changes | Symptoms |
|---|---|---|---|
"""
_COLUMNS = [("breaks", "slows"), ("risk", "change"), ("symptom",)]


def reference() -> str:
    from incidents.investigation.look.signs import knowledge

    rows = []
    for name, known in knowledge().items():
        cells = (sorted({it.failure_mode for it in known.signs if it.harm in c}) for c in _COLUMNS)
        if known.signs:
            rows.append(f"| `{name}` | {' | '.join(', '.join(cell) for cell in cells)} |\n")
    return _HEAD + "".join(rows)


if __name__ == "__main__":
    # No database is asked, but the settings want an address and a key.
    os.environ.setdefault("DATABASE_URL", "postgresql:///unused")
    os.environ.setdefault("AIOPS_SECRET_KEY", "unused")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
    django.setup()
    print(reference(), end="")
