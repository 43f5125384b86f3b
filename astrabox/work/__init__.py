"""Background work: tasks, the leases that they hold, and calling async code from them."""
