"""What a Turn is told, what it may do, and the runtimes that produce its reply."""
