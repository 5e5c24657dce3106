from pathlib import Path

from tools.reference import pages

for path, text in pages().items():
    (Path(__file__).resolve().parents[2] / "docs" / path).write_text(text, "utf-8")
