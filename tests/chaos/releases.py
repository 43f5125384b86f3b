"""The code that the servers run: an older commit's, or the working tree's."""

import io
import subprocess
import tarfile
import tomllib

from tests.e2e.harness import ROOT


def unpack(commit, folder):
    """Lay the commit out with its own entry points, which hide the installed ones. Returns `folder`.

    It runs with the dependencies that are installed now.
    """
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder)
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    groups = (
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
        for group, points in project["entry-points"].items()
    )
    info = folder / f"astrabox-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: astrabox\nVersion: {project['version']}\n")
    (info / "entry_points.txt").write_text("\n".join(groups))
    return folder


def switch(link, tree=ROOT):
    """Point the link that servers are started through at this code."""
    link.unlink(missing_ok=True)
    link.symlink_to(tree)
