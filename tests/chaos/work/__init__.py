"""The kinds of work besides a plain reply. Each module starts one kind, keeps its records and checks them."""
