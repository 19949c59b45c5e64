"""`--preset` stands for the launch options that the settings file lists under its name."""

import pytest

from bridge import Bridge
from tests.profiles.test_option_table import stored

BUILDER = """
[presets.builder]
permission_mode = "acceptEdits"
allow = ["Bash(pytest:*)", "Bash(make)"]
disallow = ["WebFetch"]
max_resumes = 3
flags = ["--max-turns", "7", "--debug"]
"""


def settings(project, text):
    project.write(".phanes/bridge.toml", text)


def test_a_preset_gives_the_same_worker_as_its_flags(project):
    settings(project, BUILDER)
    project.ask("named", "go", "--preset", "builder")
    Bridge(project.root, env=project.env).ask(
        "spelled",
        "go",
        permission_mode="acceptEdits",
        allow=["Bash(pytest:*)", "Bash(make)"],
        disallow=["WebFetch"],
        max_resumes=3,
        flags=["--max-turns", "7", "--debug"],
    )
    for name in ("permission_mode", "allow", "disallow", "max_resumes", "flags"):
        assert stored(project, "named", name) == stored(project, "spelled", name)


def test_a_flag_beats_a_preset_which_beats_a_source_which_beats_a_setting(project):
    settings(project, "max_resumes = 1\nmax_tokens = 90000\n" + BUILDER)
    project.ask("source", "go", "--max-resumes", "2", "--max-tokens", "80000")
    project.ask("fork", "go", "--from", "source", "--preset", "builder")
    project.ask("flag", "go", "--from", "source", "--preset", "builder", "--max-resumes", "4")
    assert [stored(project, one, "max_resumes") for one in ("source", "fork", "flag")] == [2, 3, 4]
    assert stored(project, "fork", "max_tokens") == 80000


def test_restrictions_add_up_and_no_flag_lifts_a_presets(project):
    settings(project, BUILDER)
    project.ask("source", "go", "--disallow", "Task")
    given = ["--disallow", "Bash(make)", "--allow", "WebFetch", "--", "--max-turns", "2"]
    project.ask("a", "go", "--from", "source", "--preset", "builder", *given)
    assert stored(project, "a", "disallow") == ("Task", "WebFetch", "Bash(make)")
    assert "Bash(make)" not in stored(project, "a", "allow")
    assert stored(project, "a", "flags") == ["--debug", "--max-turns", "2"]


def test_ask_refuses_an_edited_preset_and_set_takes_the_edit(project):
    settings(project, BUILDER)
    project.ask("a", "one", "--preset", "builder")
    project.ask("a", "two", "--preset", "builder")
    settings(project, BUILDER.replace("acceptEdits", "plan"))
    error = project.refusal("ask", "a", "three", "--preset", "builder", code=4)
    assert (error["code"], "--permission-mode" in error["message"]) == ("launch_differs", True)
    assert "set a --preset builder" in error["hint"]
    done = Bridge(project.root, env=project.env).set("a", preset="builder")
    assert done.changes == ["permission_mode is plan (was acceptEdits)"]
    project.ask("a", "three", "--preset", "builder")


def test_your_check_runs_although_the_preset_has_no_check(project):
    settings(project, "[presets.quick]\nno_check = true\n")
    assert project.ask("a", "go", "--preset", "quick", "--check", "true")["checks"]


def test_set_refuses_a_preset_that_differs_in_what_is_fixed_for_life(project):
    settings(project, BUILDER + "worktree = true\n")
    project.ask("a", "go")
    assert "--worktree" in project.refusal("set", "a", "--preset", "builder", code=2)["message"]
    assert stored(project, "a", "permission_mode") is None


def test_a_presets_paths_start_at_the_projects_root(project):
    settings(project, '[presets.web]\ncwd = "web"\n')
    project.write("web/a", "")
    project.write("other/web/a", "")
    project.run("ask", "a", "go", "--preset", "web", cwd=project.root / "other")
    assert stored(project, "a", "cwd") == str(project.root / "web")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no preset 'builder'"),
        ("[presets.buidler]", "did you mean buidler?"),
        ("[preset.builder]", "did you mean presets?"),
        ("[presets]\nworktree = true", "[presets.NAME]"),
        ("[presets.builder]\nworktre = true", "did you mean worktree?"),
        ("[presets.builder]\npreset = 'builder'", "the key 'preset' is unknown"),
        ("[presets.builder]\nmax_cost = -1", "in the preset builder"),
        ("[presets.builder]\nmax_cost = 1\nMax-Cost = 2", "twice"),
        ("[presets.builder]\nflags = '--debug'", "a list of strings"),
    ],
)
def test_a_bad_preset_is_refused_before_anything_starts(project, model, text, said):
    settings(project, text)
    assert said in project.refusal("ask", "a", "go", "--preset", "builder", code=2)["message"]
    assert not model.requests


def test_doctor_lists_each_preset_or_its_fault(project):
    settings(project, BUILDER + "[presets.critic]\nefort = 'high'\n")
    found = project.json("doctor", code=1)["findings"]
    fault, fine = [one for one in found if one["check"] == "presets"]
    assert (fault["level"], "did you mean effort?" in fault["message"]) == ("fault", True)
    assert fine["message"].startswith("builder sets permission_mode, allow")
