"""What this release left behind. `python -m pytest tests/release/record.py` writes it anew."""

from pathlib import Path

FOLDER = Path(__file__).parent / "0.1.0"
BACKUP = FOLDER / "backup.zip"
OPENAPI = FOLDER / "openapi.json"
