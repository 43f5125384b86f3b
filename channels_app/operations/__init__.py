"""Operators' jobs that span every layer: erasing, pruning and replaying."""
