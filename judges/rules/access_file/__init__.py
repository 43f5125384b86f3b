"""Access rules, roles and feature contexts as one YAML file. See docs/engagement.md."""

from judges.rules.access_file.syntax import dump_yaml, read_yaml
from judges.rules.access_file.transfer import Change, export_access, import_access

__all__ = ["Change", "dump_yaml", "export_access", "import_access", "read_yaml"]
