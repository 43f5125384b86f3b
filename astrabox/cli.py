"""The `astrabox` command, which is also `python manage.py`."""

import gc
import os
import sys

# Glibc gives each thread a heap and a cache of its own, which over hundreds of threads only ever grow.
_ONE_HEAP = "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0"


def main() -> None:
    if sys.argv[1:2] == ["serve"] and sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        # Glibc reads this only as a program starts.
        os.execve(
            sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, "GLIBC_TUNABLES": _ONE_HEAP}
        )
    # By default the collector runs hundreds of times during imports, and finds nothing.
    gc.set_threshold(20_000)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "astrabox.settings")

    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line
    from django.db import DatabaseError

    from astrabox.command_list import help_text
    from astrabox.common.damage import damage_advice, is_damage

    try:
        django.setup()
        if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
            print(help_text())
        else:
            execute_from_command_line(sys.argv)
    except ImproperlyConfigured as error:
        sys.exit(f"AstraBox cannot start: {error}")
    except DatabaseError as error:
        if not is_damage(error):
            raise
        sys.exit(damage_advice())
