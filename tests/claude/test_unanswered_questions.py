"""A question that `claude` leaves unanswered once is asked again, and not remembered."""

import pytest

from tests.support.workspace import hook

pytestmark = pytest.mark.commands_in_process


def silent_once(bridge, claude, word):
    """Make `claude` end without an answer, once, if it is given that word. Returns the mark."""
    mark = bridge.write("../h/silent", "")
    script = f'case "$*" in *{word}*) rm {mark} 2>/dev/null && exit 1;; esac; exec {claude} "$@"'
    bridge.write("../h/wrapper", f"#!/bin/sh\n{script}").chmod(0o755)
    bridge.env["PHANES_BRIDGE_CLAUDE"] = str(bridge.home / "wrapper")
    return mark


def test_silence_is_not_taken_for_a_release_that_cannot_serve_a_subfolder(bridge, claude):
    bridge.write(".claude/settings.json", hook("PreToolUse", "true"))
    bridge.write("src/a", "")
    mark = silent_once(bridge, claude, "--project-config-root")
    assert (bridge.ask("a", "go", "--cwd", "src")["warnings"], mark.exists()) == ([], False)


def test_silence_is_not_remembered_as_a_plugin_that_loads(bridge, claude):
    bridge.write("kit/.claude-plugin/plugin.json", "{broken")
    silent_once(bridge, claude, "--plugin-dir")
    bridge.ask("a", "one", "--", "--plugin-dir", "kit", code=None)
    assert bridge.ask("a", "two", code=1)["error"]["code"] == "option_unavailable"


def test_silence_is_not_remembered_as_a_release_that_records_prompts(project, model):
    project.ask("a", "one")
    project.run("set", "a", "--", "--append-system-prompt", "Be brief.")
    mark = project.write("../h/silent", "")
    project.write("../claude", f"#!/bin/sh\n! rm {mark}")
    project.ask("a", "two")
    project.ask("a", "three")
    assert ["--system-prompt-snapshot" in one.argv for one in model.requests[1:]] == [True, False]
