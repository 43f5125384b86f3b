"""Database plumbing: locks, shared commits, compiled statements and the two backends."""
