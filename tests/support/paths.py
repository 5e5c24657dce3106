from pathlib import Path

ROOT = Path(__file__).parents[2]
WIRE = ROOT / "tests" / "wire"
