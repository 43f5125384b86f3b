"""The `astrabox` command, which is also `python manage.py`."""

import ctypes
import gc
import os
import platform
import sys

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def _share_one_heap() -> None:
    """Have all threads use one heap. Glibc's default is several, and each keeps what it once needed."""
    if platform.libc_ver()[0] == "glibc" and not {"GLIBC_TUNABLES", "MALLOC_ARENA_MAX"} & os.environ.keys():
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def main() -> None:
    if sys.argv[1:2] == ["serve"]:
        _share_one_heap()
    # By default the collector runs hundreds of times during imports, and finds nothing.
    gc.set_threshold(20_000)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "astrabox.settings")

    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    from astrabox.command_list import help_text

    try:
        django.setup()
        if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
            print(help_text())
        else:
            execute_from_command_line(sys.argv)
    except ImproperlyConfigured as error:
        sys.exit(f"AstraBox cannot start: {error}")
