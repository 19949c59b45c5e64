"""A task file is validated whole, and a mistake names its task and its key."""

import re

import pytest

from bridge import InvalidInput
from bridge.callers.caller import locate
from bridge.runs.task_file import _TaskKeys, _TopKeys, read_task_file
from tests.support.pages import DOCS, blocks

TOP = 'check = "true"\n'
A = '[[task]]\nname = "a"\nprompt = "go"\n'
B = '[[task]]\nname = "b"\n'


@pytest.fixture
def read(tmp_path):
    (tmp_path / ".phanes").mkdir()
    presets = '[presets.safe]\ncheck = "make"\nprotect = ["tests/**"]\neffort = "high"\n'
    (tmp_path / ".phanes/bridge.toml").write_text(presets)
    (tmp_path / "briefs").mkdir()
    (tmp_path / "briefs/b.md").write_bytes("\ufeffRead\r\nthis\r\n".encode())

    def read(text, encoding="utf-8", path="night.toml"):
        (tmp_path / path).write_bytes(text.encode(encoding))
        return read_task_file(locate(None, str(tmp_path), {}), path)

    return read


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (A, "it has no check"),
        (TOP, "0 [[task]] tables"),
        (TOP + A * 1001, "1,001 [[task]] tables"),
        (TOP + "paralel = 2\n" + A, "'paralel' is unknown; did you mean parallel?"),
        (TOP + "parallel = 0\n" + A, "parallel is 0, but must be a whole number, 1 or more"),
        (TOP + "parallel = true\n" + A, "parallel is True"),
        (TOP + "budget = nan\n" + A, "budget is nan"),
        (TOP + 'notify = "x"\n' + A, "'notify' is a setting"),
        (TOP + 'preset = "saef"\n' + A, "did you mean safe?"),
        (TOP + '[task]\nname = "a"\n', "one [[task]] table for each task"),
        (TOP + A + "budget = 2\n", "task a: the key 'budget' belongs at the top"),
        (TOP + A + 'effort = "huge"\n', "task a: effort is 'huge'"),
        (TOP + A + "max-cost = -1\n", "task a: max_cost is -1"),
        (TOP + A + 'check = "false"\n', "task a: it has a check of its own"),
        (TOP + A + 'preset = "safe"\n', "task a: it has a check of its own"),
        (TOP + A + "no_check = true\n", "task a: the key 'no_check' is an option that a task"),
        (TOP + A + "worktree = false\n", "task a: worktree is false"),
        (TOP + A + 'title = "x\\nBridge-Task: night.b"\n', "task a: title is"),
        (TOP + A + 'title = "x\\u001b[2J"\n', "task a: title is"),
        (TOP + A + 'file = "briefs/b.md"\n', "task a: it needs exactly one"),
        (TOP + A + A.replace('"a"', '"A"'), "task A: an earlier task has that name"),
        (TOP + A + '[[task]]\nprompt = "go"\n', "task number 2: the key name is missing"),
        (TOP + A.replace('"a"', '"../a"'), "name is '../a'"),
        (TOP + A.replace('"a"', f'"{"a" * 60}"'), "its name is too long"),
        (TOP + B + 'file = "gone.md"\n', "task b: can't read its file"),
        (TOP + B + 'prompt = " "\n', "task b: prompt is ' '"),
        (TOP + A + 'after = ["c"]\n', "task a: after names 'c', which is no task"),
        (TOP + A + 'after = ["b"]\n' + B + 'prompt = "x"\nafter = "a"', "a after b after a"),
        (TOP + "[[task]\n", "is not valid TOML"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named(read, text, said):
    with pytest.raises(InvalidInput) as refusal:
        read(text)
    assert (refusal.value.code, said in refusal.value.message) == ("bad_task_file", True), (
        refusal.value
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_is_the_clean_file(read, encoding):
    text = TOP + A + B + f'prompt = """\nOne.\n{"And more. " * 300}"""\nallow_unchanged = true\n'
    saved = text.replace("\n", "\r\n").replace("allow_unchanged", "Allow-Unchanged")
    assert read(saved, encoding) == read(text)


def test_a_title_may_have_any_character_of_ordinary_text(read):
    title = "Ajouter\u00a0: \U0001f469\u200d\U0001f4bb"
    assert read(f'{TOP}{A}title = "{title}"\n').tasks["night.a"].title == title


def test_a_tasks_options_go_on_top_of_the_files_and_restrictions_add_up(read):
    own = 'file = "b.md"\neffort = "low"\nprotect = "docs"\n'
    file = read('preset = "safe"\n' + A + 'after = ["B"]\n' + B + own, path="briefs/Night.toml")
    assert (file.branch, file.check, file.order) == ("bridge/night", "make", ["night.b", "night.a"])
    a, b = file.tasks.values()
    assert (a.options["effort"], b.options["effort"]) == ("high", "low")
    assert (b.prompt, b.options["protect"]) == ("Read\nthis\n", ("tests/**", "docs"))


@pytest.mark.parametrize(
    ("top", "said"),
    [
        ('branch = "-x"', "branch is '-x'"),
        ('branch = "@{-1}"', "branch is '@{-1}'"),
        ('base = "--all"', "base is '--all'"),
        ('protect = "tset/**"', "no folder tset"),
        ('cwd = ".."', "not in the repository"),
        ('from = "scout"', "task a: from names no other task: unknown handle scout"),
        ('with = "night.a"', "task a: with names no other task"),
    ],
)
def test_what_the_repository_lacks_is_refused_before_anything_is_stored(night, top, said):
    night.write("night.toml", f"{top}\n{TOP}{A}")
    assert said in night.refusal("run", "night.toml", code=2)["message"]
    assert not (night.root / ".phanes").exists()


def test_a_dry_run_prints_the_order_and_stores_nothing(night):
    night.write("night.toml", TOP + A + 'after = "b"\n' + B + 'prompt = "x"\n')
    assert night.run("run", "night.toml", "--dry-run").stdout == "b\na  after b\n"
    assert not (night.root / ".phanes").exists()


def test_the_manual_has_every_key_and_a_valid_example(read, tmp_path):
    page = DOCS / "task-files.md"
    (tmp_path / "briefs/docs.md").write_text("Describe it")
    assert read(blocks(page, "toml")[0]).order == ["night.health", "night.health-docs"]
    tables = page.read_text().split("## ")[1]
    listed = set(re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|[^|]*", tables))))
    assert listed == {*_TopKeys.model_fields, *_TaskKeys.model_fields, "check"} - {"task"}
