"""Puts a failed run into words, for the caller and for the worker. Its output stays plain text."""

import os
import re

from bridge.model.checks import CheckRun, Failure
from bridge.model.codes import ErrorCode
from bridge.model.hints import advise
from bridge.model.states import ProcessKind
from bridge.prompts import built_in, fill
from bridge.prompts.quoting import escape_mentions
from bridge.rules.masking import mask
from bridge.rules.reworks import is_fixable
from bridge.store.files import read_end
from bridge.store.layout import HandleFiles, ProcessFiles
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.util.text import inert

_FOR_THE_WORKER_BYTES = 16_000
_FOR_THE_CALLER_CHARS = 400
_COLOUR_OR_CURSOR = r"\x1b\[[0-?]*[ -/]*[@-~]"
_RULER = r"([-=_] ?)\1{9,}"  # as in pytest's headings, which would fill most of a short message


def failure_of(project: Project, handle: Handle, run: CheckRun) -> Failure | None:
    """Describe a run that did not pass. Return None for one that did."""
    if run.passed:
        return None
    files = HandleFiles(project, handle).process(ProcessKind.CHECK, run.folder)
    output, command = end_of_output(handle, files), mask(run.command, handle.secrets(os.environ))
    line = " ".join(re.sub(_RULER, " ", output).split())
    if len(line) > _FOR_THE_CALLER_CHARS:
        line = f"…{line[-_FOR_THE_CALLER_CHARS:]}"
    said = f": {line}; its whole output is in {files.stdout}" if line else ", and printed nothing"
    failure = Failure(ErrorCode.CHECK_FAILED, f"the check {run.ending}{said}")
    if is_fixable(run):
        request = fill(built_in("rework"), command=command, ending=run.ending, output=output)
        return failure._replace(request=request)
    change, retry = ["set", handle.name, "--check", "COMMAND"], ["retry", handle.name]
    hint = advise("make the command work in its folder, or run {}; then run {}", change, retry)
    return failure._replace(hint=hint)


def end_of_output(handle: Handle, files: ProcessFiles) -> str:
    """Return the end of a run's output, with secrets masked and no control character left."""
    # Reading more than is kept lets a secret at the edge be masked whole.
    streams = (read_end(path, 2 * _FOR_THE_WORKER_BYTES) for path in (files.stdout, files.stderr))
    text = re.sub(_COLOUR_OR_CURSOR, "", "\n".join(streams)).strip()
    text = escape_mentions(inert(mask(text, handle.secrets(os.environ))))
    return text.encode()[-_FOR_THE_WORKER_BYTES:].decode(errors="ignore")
