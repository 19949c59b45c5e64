"""What it costs to know what a turn changed, and to check it."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from benchmarks.repositories import edit, make_repository
from benchmarks.rig import NEVER_RECYCLE, Rig, Row, added_row, millis, ratio_row
from bridge.git.locate import Site
from bridge.git.snapshots import snapshot as take_snapshot
from bridge.testing import Reply, Request

_SMALL, _LARGE = 100, 50_000


def tracking(rig: Rig) -> Iterator[Row]:
    """Each turn writes a file, so it takes both snapshots, and compares them."""
    numbers = count()

    def write_a_file(request: Request) -> Reply:
        return Reply() if request.after_tool else Reply.bash(f"echo {next(numbers)} > notes.txt")

    rig.api.script = write_a_file
    for at, setting in {"tracked": "true", "untracked": "false"}.items():
        make_repository(rig, at, _SMALL)
        edit(rig.project(at), 3)
        rig.configure(f"track_changes = {setting}", at)
        printed = rig.bridge("ask", "critic", "first", "--allow", "Bash", *NEVER_RECYCLE, at=at)
        assert ("1 file changed" in printed) == (at == "tracked")

    def rest() -> None:
        rig.come_to_rest("tracked")
        rig.come_to_rest("untracked")

    resume = partial(rig.bridge, "resume", "critic", "again", "--wait")
    times = rig.race({at: partial(resume, at=at) for at in ("tracked", "untracked")}, rest)
    what = f"What tracking adds to a turn that writes, in a repository of {_SMALL} files"
    yield added_row(what, times["tracked"], times["untracked"])


def check(rig: Rig) -> Iterator[Row]:
    """The command is `true`, so its own time is next to nothing. Each turn writes a file."""
    numbers = count()
    rig.api.script = lambda request: (
        Reply() if request.after_tool else Reply.bash(f"echo {next(numbers)} > notes.txt")
    )
    make_repository(rig, "project", _SMALL)
    edit(rig.project(), 3)
    for name, where in {"here": (), "apart": ("--worktree",)}.items():
        options = ("--allow", "Bash", "--check", "true", *where, *NEVER_RECYCLE)
        assert "check passed" in rig.bridge("ask", name, "first", *options)
        resume = partial(rig.bridge, "resume", name, "again", "--wait")
        times = rig.race({"on": resume, "off": partial(resume, "--no-check")}, rig.come_to_rest)
        place = "a worktree" if where else "a repository"
        what = f"What a passing check adds to its own time, in {place} of {_SMALL} files"
        yield added_row(what, times["on"], times["off"])


def snapshot(rig: Rig) -> Iterator[Row]:
    make_repository(rig, "project", _LARGE)
    site = Site(str(rig.project()), str(rig.folder / "store"), rig.env)
    times = rig.race(
        {"status": lambda: rig.run("git", "status"), "snapshot": lambda: take_snapshot(site)},
        between=lambda: edit(rig.project(), 10),
    )
    yield Row(f"`git status` on {_LARGE:,} files, ten of them edited", millis(times["status"]))
    yield ratio_row("A snapshot, over that", times["snapshot"], times["status"])
