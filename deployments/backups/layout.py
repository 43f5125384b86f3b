"""What a backup's ZIP file holds."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

MANIFEST = "manifest.json"
ENCRYPTION_KEYS = "keys/encryption_keys"
SECRET_KEY = "keys/secret_key"
FILES = "files/"


def rows_of(table: str) -> str:
    """Return the archive path of a table's rows, which are stored as one JSON list a line."""
    return f"tables/{table}.jsonl"


class Manifest(BaseModel):
    format: Literal[1] = 1
    created_at: datetime
    migrations: dict[str, str]
    rows: dict[str, int]
    files: int
    missing_files: int
    """Files that a row named, but that were gone before they could be copied."""
    key_fingerprint: str
    keys_included: bool
