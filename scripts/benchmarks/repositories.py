"""Git repositories to measure in."""

import os
import time
from pathlib import Path

from benchmarks.rig import Rig

_FILES_A_FOLDER = 100
_AUTHOR = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost")


def make_repository(rig: Rig, at: str, files: int) -> None:
    """One commit of that many small files, packed as a clone's would be."""
    # Git reads again each file that is as new as its index.
    an_hour_ago = time.time() - 3600
    for number in range(files):
        file = _file(rig.project(at), number)
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"NUMBER = {number}\n")
        os.utime(file, (an_hour_ago, an_hour_ago))
    rig.run("git", "init", "--quiet", at=at)
    rig.run("git", "config", "gc.auto", "0", at=at)  # it would run beside the measure
    rig.run("git", "-c", "core.bigFileThreshold=1", "add", "--all", at=at)  # straight into a pack
    rig.run("git", *_AUTHOR, "commit", "--quiet", "--message", "Start", at=at)


def edit(root: Path, files: int) -> None:
    """Give the first files a content that they never had."""
    for number in range(files):
        with _file(root, number).open("a") as file:
            file.write("# edited\n")


def _file(root: Path, number: int) -> Path:
    return root / f"package{number // _FILES_A_FOLDER}" / f"module{number}.py"
