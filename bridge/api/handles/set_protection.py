"""The part of `set` that changes which files are protected, and what they are compared with."""

from collections.abc import Sequence

from bridge.callers.caller import Caller
from bridge.checks import protect
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, did_you_mean
from bridge.model.options import Options
from bridge.model.profile import Profile
from bridge.store.reader import Reader
from bridge.store.rows import Handle


def new_protection(
    caller: Caller,
    ledger: Reader,
    handle: Handle,
    wanted: Profile,
    renewed: Sequence[str],
    dropped: Sequence[str],
) -> Options:
    """Return the profile's fields to replace. This runs git, so call it outside a transaction."""
    old = handle.profile
    for pattern in dropped:
        if pattern in renewed:
            message = f"--protect and --unprotect both name {pattern}"
            raise InvalidInput(ErrorCode.BAD_OPTION, message, "drop one of them")
        if pattern not in wanted.protect:
            message = f"{handle.name} doesn't protect {pattern}{did_you_mean(pattern, old.protect)}"
            hint = f"give one of {', '.join(old.protect)}" if old.protect else "leave it out"
            raise InvalidInput(ErrorCode.BAD_OPTION, message, hint)
    patterns = tuple(pattern for pattern in wanted.protect if pattern not in dropped)
    if renewed and protect.failure_of_files(caller.project, handle, caller.env) is None:
        renewed = ()  # there is no edit to accept
    if (patterns, wanted.cwd) == (old.protect, old.cwd) and not renewed:
        return {}
    added = [pattern for pattern in patterns if pattern not in old.protect]
    protect.refuse_unusable(caller.project, wanted.cwd, added, caller.env)
    changed = handle._replace(profile=wanted._replace(protect=patterns))
    baselines = protect.baselines_for(ledger, changed, caller.env, renewed)
    return {"protect": patterns, "baselines": baselines}
