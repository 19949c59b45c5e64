"""The bridge's guards and a caller's deny rules hold, whatever the project's folder is called."""

import random

import pytest

from bridge.testing import Reply

pytestmark = pytest.mark.commands_in_process

ODD = [*"?*[]{}()!#$'\", ", "$HOME", "[a-z]", ") (", "é"]
POLICY = ("--", "--managed-settings", '{"allowManagedPermissionRulesOnly": true}')


def odd_path(seed):
    """Folders whose names hold every odd piece between them, in a seeded order."""
    pieces = random.Random(seed).sample(ODD, len(ODD))
    return "/".join("a" + "".join(pieces[start::3]) + "z" for start in range(3))


@pytest.mark.contract
@pytest.mark.parametrize(("seed", "flags"), [(1, ()), (2, POLICY)], ids=["plain", "policy"])
def test_the_guards_hold_in_a_folder_with_odd_characters(bridge, api, seed, flags):
    check_guards(bridge.at(bridge.root / odd_path(seed)), api, flags)


def test_the_guards_hold_in_a_folder_with_backslashes(bridge, api):
    """Older releases refuse to start there."""
    check_guards(bridge.at(bridge.root / r"a\b\[c]\(d"), api, ())


def check_guards(project, api, flags):
    project.root.mkdir(parents=True)
    names = ["free", "own", "kept/deep", ".phanes/bridge.toml", ".phanes/bridge/planted"]
    paths = [project.root / name for name in names]
    writes = [Reply(tool="Write", tool_input={"file_path": str(p), "content": ""}) for p in paths]
    api.queue(Reply(beside=writes))
    rules = ["--disallow", "Edit(/own)", "--disallow", "Edit(/kept/**)"]
    turn = project.ask("a", "go", "--permission-mode", "acceptEdits", *rules, *flags)
    assert [path.name for path in paths if path.exists()] == ["free"]
    assert [warning["code"] for warning in turn["warnings"]] == ["permission_denied"]
