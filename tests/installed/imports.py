"""Run every import statement of the installed AstraBox, including those inside functions.

The plain install's own interpreter runs this file, so it fails for a package that only `dev` brings.
"""

import ast
import os
import sys
from importlib import metadata
from pathlib import Path

import django

# The plugin test kit runs under its user's pytest, and the others belong to the `voice` and `a2a` extras.
OPTIONAL = {"pytest", "faster_whisper", "a2a"}


def imports_in(node):
    """The import statements below `node`, except those that only a type checker reads."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif not (isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


def failures_in(file):
    for statement in imports_in(ast.parse(file.read_text(encoding="utf-8"))):
        try:
            exec(ast.unparse(statement), {"__package__": ".".join(Path(file).parent.parts)})
        except ImportError as error:
            if error.name not in OPTIONAL:
                yield f"{file}:{statement.lineno}: {error}"


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "astrabox.settings"
    django.setup()
    # The bundled manual holds examples, which are packages of their own.
    sources = [f for f in metadata.files("astrabox") if f.suffix == ".py" and "bundled" not in f.parts]
    assert sources, "The distribution lists no Python files."
    if failures := [failure for file in sources for failure in failures_in(file)]:
        sys.exit("\n".join(["A plain install cannot run these imports:", *failures]))
    print(f"Every import in {len(sources)} files works.")


if __name__ == "__main__":
    main()
