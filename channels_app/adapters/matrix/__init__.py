"""Matrix, as an ordinary account that syncs with its homeserver. See docs/platforms/matrix.md."""
