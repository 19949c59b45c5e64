"""Makes a rule that names a path of one checkout hold for that path's copy in a worktree."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath

from bridge.claude.config.settings_files import Layers, merge
from bridge.claude.transcript.entries import field
from bridge.model.profile import Profile
from bridge.util.paths import as_glob, rebased


def with_copied_rules(
    profile: Profile, old: str, new: str, env: Mapping[str, str], layers: Layers
) -> Profile:
    """Return the profile with each deny and ask rule for a path in `old` repeated for `new`.

    The rules are the profile's own and those of the settings in `layers`.
    Allow rules are not repeated.
    """
    home = env.get("HOME") or os.path.expanduser("~")

    def copies(kind: str, own: Sequence[str] = ()) -> list[str]:
        found = [rule for layer in layers for rule in field(layer, list, "permissions", kind)]
        return copied_rules([*own, *map(str, found)], old, new, home)

    disallow = tuple(dict.fromkeys([*profile.disallow, *copies("deny", profile.disallow)]))
    asks = {"permissions": {"ask": rules}} if (rules := copies("ask")) else {}
    return profile._replace(
        disallow=disallow, claude_settings=merge([profile.claude_settings, asks])
    )


def copied_rules(rules: Iterable[str], old: str, new: str, home: str) -> list[str]:
    """Return the rules that say of the folder `new` what `rules` say of the folder `old`."""
    copies = []
    for rule in rules:
        found = [rebased(rule, old, new)]
        if match := re.fullmatch(r"(?!Bash\()(\w+)\((//|~/)(.*)\)", rule, re.S):
            tool, start, path = match.groups()
            pattern = f"{as_glob(home) if start == '~/' else ''}/{path}"
            for spelling in (pattern, _without_links(pattern)):
                rests = _rests(spelling.split("/")[1:], PurePath(old).parts[1:])
                found += [f"{tool}(/{'/'.join([as_glob(new), *rest])})" for rest in rests]
        copies += [copy for copy in dict.fromkeys(found) if copy != rule]
    return copies


def _without_links(pattern: str) -> str:
    """Resolve the symbolic links in the part of a pattern that comes before its first wildcard."""
    fixed = re.split(r"[*?\[\\]", pattern)[0].rpartition("/")[0]
    return as_glob(os.path.realpath(fixed)) + pattern[len(fixed) :] if fixed else pattern


def _rests(pattern: Sequence[str], folder: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Yield what is left of a pattern's parts, for each way in which its start matches `folder`."""
    places = {0}
    for name in folder:
        places |= _past_double_stars(pattern, places)
        parts = {at: pattern[at] for at in places if at < len(pattern)}
        places = {at for at, part in parts.items() if part == "**"} | {
            at + 1
            for at, part in parts.items()
            if part == as_glob(name) or (part != "**" and fnmatchcase(name, part))
        }
    # With only `**` used up, the pattern matches in any folder and needs no copy.
    yield from (tuple(pattern[at:]) for at in sorted(places) if at)


def _past_double_stars(pattern: Sequence[str], places: set[int]) -> set[int]:
    """`**` may match no folder at all."""
    return {at + 1 for at in places if at < len(pattern) and pattern[at] == "**"}
