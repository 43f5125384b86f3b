"""Django's two database backends, each with a `cursor_for` that `astrabox.db.statements` runs on."""
