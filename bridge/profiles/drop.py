"""Reads what `set --drop` names, and refuses a drop that could leave a worker too much access."""

from collections.abc import Sequence

from bridge.claude.launch.flags import RULE_FLAGS, by_name, name_of
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, did_you_mean
from bridge.model.hints import advise
from bridge.model.options import Options
from bridge.model.profile import Profile
from bridge.profiles.permissions import without_overruled


def to_drop(handle: str, profile: Profile, words: Sequence[str], options: Options) -> list[str]:
    """Return the stored permission rules and flags that `words` name."""
    rules = {*profile.allow, *profile.disallow}
    flags = list(by_name(profile.flags))
    flags += [flag for flag, name in RULE_FLAGS.items() if getattr(profile, name)]
    flags += ["--settings"] if profile.claude_settings else []
    dropped = [word if word in rules else name_of(["--" + word.lstrip("-")]) for word in words]
    for word, name in zip(words, dropped, strict=True):
        if name not in rules and name not in flags:
            guess = did_you_mean(name, flags) or did_you_mean(word, rules)
            message = f"{handle} has no flag {name} and no rule {word}{guess}"
            hint = advise("see its command line in {}", ["why", handle])
            raise InvalidInput(ErrorCode.BAD_OPTION, message, hint)
    _refuse_unclear(handle, profile, dropped, options)
    return dropped


def _refuse_unclear(handle: str, profile: Profile, dropped: list[str], options: Options) -> None:
    """Refuse to guess which rules came with a dropped flag, since a profile doesn't record that."""
    if "--disallowedTools" in dropped and len(profile.disallow) > 1:
        message = f"{handle} has several deny rules, and not all may come from --disallowedTools"
        each = [word for rule in profile.disallow for word in ("--drop", rule)]
        hint = advise("name the rules to lift; for all of them, run {}", ["set", handle, *each])
        raise InvalidInput(ErrorCode.BAD_OPTION, message, hint)
    kept = without_overruled(profile, options, dropped).allow
    unnamed = sorted(set(kept) - set(options.get("allow", ())))
    if "--settings" in dropped and unnamed:
        message = f"{handle} would keep its allowed rules, which may come from --settings"
        each = [word for rule in unnamed for word in ("--drop", rule)]
        words = "give each rule to --allow or to --drop; to keep none, run {}"
        hint = advise(words, ["set", handle, "--drop", "settings", *each])
        raise InvalidInput(ErrorCode.BAD_OPTION, message, hint)
