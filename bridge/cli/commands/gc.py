import click

from bridge.cli.arguments import common_options
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.git.errors import listed
from bridge.git.untold import told_after_printing
from bridge.model import parsing
from bridge.setup.gc import Pruning, prune
from bridge.util.formatting import megabytes, plural

_KINDS = {
    "handle": "closed handle",
    "worktree": "unused worktree",
    "saved": "saved folder",
    "merge": "old merge",
    "scratch": "killed command",
}


@click.command("gc")
@click.option(
    "--older-than", metavar="T", help="Instead of 30d. It also removes open workers' snapshots."
)
@click.option("--dry-run", is_flag=True, help="List the folders, and remove nothing.")
@common_options
@told_after_printing()
def gc_command(older_than: str | None, dry_run: bool, as_json: bool) -> None:
    """Remove the files of long-closed workers, and old saved work.

    Usage totals, published reports and unmerged work stay.

    \b
    Example:
      phanes-bridge gc --older-than 7d --dry-run
    """
    is_given = older_than is not None
    age = parsing.checked("--older-than", older_than if is_given else "30d", parsing.seconds)
    who = caller()
    done = prune(who.project, who.env, age, is_given, dry_run)
    size, kept = sum(one.bytes for one in done.removed), [one.tell() for one in done.saved]
    if as_json:
        fields = {"removed": done.removed, "bytes": size, "dry_run": dry_run}
        output.json(fields | {"no_undo": done.no_undo, "kept": kept})
        return
    for one in done.removed:
        if one.kind != "snapshots":  # their folder stays
            output.line(one.path)
    output.note(f"{'would remove' if dry_run else 'removed'} {_summary(done)}, {megabytes(size)}")
    merges = [f"the merge of {one.handle}" for one in done.removed if one.kind == "merge"]
    if lost := [*_as_ranges(done.no_undo), *merges]:
        output.note(f"{'could' if dry_run else 'can'} no longer be undone: {', '.join(lost)}")
    for saved in done.saved:
        output.note(f"only a worktree had {listed(saved.paths)}, now saved in {saved.folder}")


def _summary(done: Pruning) -> str:
    kinds = [one.kind for one in done.removed]
    counts = [plural(kinds.count(kind), noun) for kind, noun in _KINDS.items() if kind in kinds]
    parts = [f"the files of {', '.join(counts)}"] if counts else []
    if "snapshots" in kinds:
        parts.append("unused snapshots")
    return " and ".join(parts) or "nothing"


def _as_ranges(turns: list[str]) -> list[str]:
    by_handle: dict[str, list[str]] = {}
    for turn in turns:
        by_handle.setdefault(turn.partition("#")[0], []).append(turn)
    return [one[0] if len(one) == 1 else f"{one[0]} to {one[-1]}" for one in by_handle.values()]
