"""Refuses a task file whose branch, base or options can't work in this project. Writes nothing."""

import tempfile

from bridge.api.turns.find import find_turn
from bridge.callers.caller import Caller
from bridge.checks import protect
from bridge.git import branch
from bridge.git.command import Git
from bridge.git.locate import find_root
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, Refused
from bridge.model.settings import Settings
from bridge.profiles.resolve import new_profile
from bridge.runner.open_ledger import open_ledger
from bridge.runs.task_file import TaskFile, mistake, naming, read_task_file
from bridge.store.config import load_settings
from bridge.tracking.repositories import as_refusal, project_site, repository_of


def validated(caller: Caller, path: object, name: object) -> TaskFile:
    """Read a task file, and refuse all that would fail later and can be known now."""
    file, project = read_task_file(caller, path, name), caller.project
    top = repository_of(project, project.root, caller.env)
    if top is None:
        message = f"`run` needs a git repository, and {project.root} is in none"
        raise Refused(ErrorCode.NO_REPOSITORY, message, "run `git init` there, and commit")
    with tempfile.TemporaryDirectory() as store, as_refusal(f"run {file.name}"):
        _check_repository(Git(project_site(project, None, caller.env)._replace(store=store)), file)
    _check_options(caller, load_settings(project, caller.env), file, top)
    _check_sources(caller, file)
    return file


def _check_repository(git: Git, file: TaskFile) -> None:
    git.check_version()
    with naming(file.path):
        if not branch.is_valid_name(git, file.branch):
            raise mistake(f"branch is {file.branch!r}, which git doesn't take as a name")
        if file.base and not branch.find_commit(git, file.base):
            raise mistake(f"base is {file.base!r}, which is no commit of this repository")
    if not branch.knows_the_user(git):
        raise Refused(
            ErrorCode.GIT,
            "git doesn't know your name and email address, which each task's commit needs",
            "run `git config user.name NAME` and `git config user.email ADDRESS`",
        )


def _check_options(caller: Caller, settings: Settings, file: TaskFile, top: str) -> None:
    """Try each set of options as a spawn would, once however many tasks have it."""
    distinct = {
        (repr(task.options), bool(task.after)): task for task in reversed(file.tasks.values())
    }
    for task in reversed(distinct.values()):
        options = task.options
        with naming(file.path, task.name):
            if find_root(options["cwd"]) != top:
                raise mistake(f"cwd is {options['cwd']}, which is not in the repository {top}")
            if not (task.after or file.base):  # another commit may have other folders
                protect.refuse_unusable(caller.project, top, options.get("protect", ()), caller.env)
            try:
                new_profile(caller, settings, options, None)
            except InvalidInput as error:
                # That is no mistake of the file's, and a dry run needs no `claude`.
                if error.code != ErrorCode.CLAUDE_NOT_FOUND:
                    raise


def _check_sources(caller: Caller, file: TaskFile) -> None:
    """What `from` and `with` name must be an earlier task, or exist already."""
    for task in file.tasks.values():
        for source in (one for one in task.sources if one.partition("#")[0] not in task.after):
            with open_ledger(caller.project) as ledger, naming(file.path, task.name):
                try:
                    find_turn(ledger, source)
                except InvalidInput as error:
                    key = "from" if source == task.options.get("from_") else "with"
                    raise mistake(f"{key} names no other task: {error.message}") from None
