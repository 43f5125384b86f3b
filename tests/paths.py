"""Where the checkout is, and the public data sets that some tests read from beside it."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
PUBLIC_DATA = ROOT.parent / "shared" / "data"
