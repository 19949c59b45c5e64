"""Runs the commands of a hint as they are printed."""

import re
import shlex


def commands_in(error):
    return [shlex.split(line) for line in re.findall(r"`phanes-bridge (.+?)`", error["hint"])]


def follow(workspace, error, **options):
    """Run each of the hint's commands, in order. All must succeed."""
    assert commands_in(error), error
    for command in commands_in(error):
        workspace.run(*command, **options)
