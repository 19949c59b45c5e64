"""Applies an edit of the task file's options to a task that has started, as `set` would."""

from bridge.api.handles.set import set_parsed
from bridge.claude.launch.flags import by_name
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.model.options import OPTIONS, STORED, Combine, Options, SetOptions, options_of
from bridge.model.profile import Profile
from bridge.profiles.compare import differing_options
from bridge.runs.context import Context
from bridge.store.rows import Handle

_FIXED = OPTIONS.keys() - options_of(SetOptions).keys()
_NOT_SET = {*_FIXED, "cwd", "preset"}  # its folder is the worktree's copy of `cwd`


def apply(context: Context, handle: Handle, old: Options, new: Options) -> None:
    """Set the `new` options, and take back each of the `old` that the file no longer has."""
    wanted, profile = _defaults(context, old.keys() - new.keys()) | new, handle.profile
    fixed = {name: value for name, value in wanted.items() if name in _FIXED}
    if differing := differing_options(fixed, profile):
        message = f"its worker has started, and can't take another {', '.join(differing)}"
        close, retry = ["close", handle.name, "--force"], [*context.again, "--retry"]
        raise Refused(ErrorCode.LAUNCH_DIFFERS, message, advise("run {}, then {}", close, retry))

    def removed(name: str) -> list[str]:
        gone = set(old.get(name, ())).difference(new.get(name, ()))
        return [item for item in getattr(profile, name) if item in gone]

    flags = by_name(old.get("flags", [])).keys() - by_name(new.get("flags", [])).keys()
    drop = [*removed("allow"), *removed("disallow"), *flags & by_name(profile.flags).keys()]
    if profile.claude_settings and old.get("claude_settings") not in (
        None,
        new.get("claude_settings"),
    ):
        drop.append("--settings")
    options = {name: value for name, value in wanted.items() if name not in _NOT_SET}
    set_parsed(context.caller, context.ledger, handle, options, drop, unprotect=removed("protect"))


def _defaults(context: Context, names: set[str]) -> Options:
    """Return what a new task would have for those of the options that hold a single value."""
    defaults = Profile._field_defaults | context.settings._asdict()
    single = (name for name in names & STORED.keys() if STORED[name].combine is Combine.REPLACE)
    return {name: defaults[name] for name in single if name != "baseline"}
