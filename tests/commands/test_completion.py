"""Shell completion, `--version` and `python -m bridge`."""

import sys

import pytest

from bridge import __version__


def test_version_and_the_module_entry_point(bridge):
    bridge.program = [sys.executable, "-m", "bridge"]
    assert bridge.run("--version").stdout == f"phanes-bridge {__version__}\n"
    assert "Did you mean 'record'?" in bridge.run("batch", "recrod", code=2).stderr


@pytest.mark.parametrize(
    ("words", "offer"),
    [
        ("why cr", "plain,critic"),
        ("ask C", "plain,critic"),
        ("rec", "plain,recycle"),
        ("ask x -f pro", "file,pro"),
    ],
)
def test_completion_knows_commands_and_handles(project, words, offer):
    project.ask("critic", "review")
    env = {"_PHANES_BRIDGE_COMPLETE": "bash_complete", "COMP_WORDS": f"phanes-bridge {words}"}
    assert project.run(env=env | {"COMP_CWORD": str(len(words.split()))}).stdout == f"{offer}\n"
