"""A handle's profile: what is fixed at spawn, and replayed on every invocation."""

from typing import Any, NamedTuple

from bridge.model.effort import Effort
from bridge.model.endings import TurnWarning
from bridge.util.paths import rebased


class Checked(NamedTuple):
    """What `claude` said of the agent and the settings. It holds while the fingerprint does."""

    fingerprint: int
    warnings: tuple[TurnWarning, ...]


class Profile(NamedTuple):
    """A field that has the name of an option is filled from it, or else from that setting."""

    claude: str
    cwd: str
    config_dir: str | None
    baseline: Effort
    max_tokens: int
    max_resumes: int
    flags: list[str]
    """The flags after `--`, less `--settings`."""
    claude_settings: dict[str, Any]
    """The content of every `--settings`, merged."""
    max_cost: float | None = None
    timeout: float | None = None
    """None leaves it to the setting, as that is at each turn."""
    agent: str | None = None
    agent_file: str | None = None
    agent_checksum: int | None = None
    checked: Checked | None = None
    model: str | None = None
    permission_mode: str | None = None
    approvals: bool = False
    worktree: bool = False
    schema: str | None = None
    from_: str | None = None
    """The handle that it is a fork of."""
    allow: tuple[str, ...] = ()
    disallow: tuple[str, ...] = ()

    @property
    def has_schema(self) -> bool:
        return bool(self.schema) or any(
            flag.partition("=")[0] == "--json-schema" for flag in self.flags
        )

    def for_a_digest(self) -> "Profile":
        """Less `--json-schema`, which would have the worker answer through a blocked tool."""
        flags, before = [], ""
        for word in self.flags:
            if "--json-schema" not in (before, word.partition("=")[0]):
                flags.append(word)
            before = word
        return self._replace(flags=flags, schema=None)

    def moved(self, old: str, new: str) -> "Profile":
        """For a project whose root has changed."""
        return self if old == new else Profile(**rebased(self._asdict(), old, new))

    def defaulting_to(self, model: str | None) -> "Profile":
        return self._replace(model=self.model or model)


class NewProfile(NamedTuple):
    """A profile at its spawn, with what only the spawn needs to know."""

    profile: Profile
    effort: Effort
    standing_effort: Effort
    """What its agent's class gives it, with no flag."""
    model: str
    warnings: tuple[TurnWarning, ...] = ()


class NewWorktree(NamedTuple):
    name: str
    cwd: str
    warnings: list[TurnWarning]
