"""What operators use to watch and fix an install. See docs/operations.md."""
