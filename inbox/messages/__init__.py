"""The record of what was said: where, by whom, and what became of it."""
