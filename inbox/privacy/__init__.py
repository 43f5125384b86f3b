"""Finding and removing people's text, wherever it is stored."""
