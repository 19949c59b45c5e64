"""A handle's profile: the launch options that it stores, and replays on every invocation."""

from typing import Any, NamedTuple

from bridge.model.checks import Baseline
from bridge.model.effort import Effort
from bridge.model.endings import TurnWarning
from bridge.util.paths import rebased


class AgentLimits(NamedTuple):
    """The limits that an agent's file puts on a worker."""

    tools: tuple[str, ...] | None = None
    """The only tools that it may use, or None if it may use all."""
    disallowed: tuple[str, ...] = ()
    permission_mode: str | None = None
    max_turns: int | None = None
    has_guard_hook: bool = False


class Checked(NamedTuple):
    """`claude`'s verdict on the agent and settings, valid until their fingerprint changes."""

    fingerprint: int
    warnings: tuple[TurnWarning, ...]
    agent_checksum: int | None = None
    agent_limits: AgentLimits | None = None
    """The agent's limits as its file has them now, or None if no file was found."""
    agent_model: str | None = None
    carried: tuple[str, ...] = ()
    """The deny rules of valid settings that `claude` passes over, which the bridge must repeat."""
    takes_root: bool = False
    """True if the worker is in a subfolder, and `claude` can be told where the settings are."""
    guards: tuple[str, ...] = ()
    """The program and the script of each hook that can block a call, as shell words."""

    @property
    def partial_tools(self) -> tuple[str, ...]:
        """The agent's `tools` if one of them has a pattern, as `Bash(git diff:*)` has."""
        tools = (self.agent_limits and self.agent_limits.tools) or ()
        return tools if any("(" in tool for tool in tools) else ()


class Profile(NamedTuple):
    """A handle's stored options, and what the bridge found out at its spawn.

    A field is filled from the option of the same name, or else from the setting of that name.
    """

    claude: str
    cwd: str
    config_dir: str | None
    baseline: Effort
    max_tokens: int
    max_resumes: int
    flags: list[str]
    """The flags after `--`, without `--settings` and the lists of permission rules."""
    claude_settings: dict[str, Any]
    """The merged content of every `--settings`, without its allow and deny rules."""
    max_cost: float | None = None
    timeout: float | None = None
    """If None, each turn uses the `timeout` setting as it is at that time."""
    agent: str | None = None
    agent_file: str | None = None
    agent_checksum: int | None = None
    agent_limits: AgentLimits | None = None
    """The limits that the agent must keep. If None, the next launch stores those that it finds."""
    checked: Checked | None = None
    account: dict[str, int] | None = None
    """The account that the conversation goes to. If None, the next caller's is stored."""
    session_prompt: int | None = None
    """A checksum of the system prompt that the session began with. If None, it is unchanged."""
    model: str | None = None
    permission_mode: str | None = None
    approvals: bool = False
    worktree: bool = False
    schema: str | None = None
    from_: str | None = None
    """The name of the handle that this one was forked from."""
    allow: tuple[str, ...] = ()
    disallow: tuple[str, ...] = ()
    check: str | None = None
    reworks: int = 2
    protect: tuple[str, ...] = ()
    baselines: tuple[Baseline, ...] = ()
    """What the protected files are compared with. The first launch takes them, or `set` does."""

    @property
    def has_schema(self) -> bool:
        return bool(self.schema) or any(
            flag.partition("=")[0] == "--json-schema" for flag in self.flags
        )

    def for_a_digest(self) -> "Profile":
        """Return the profile without its schema, whose answer needs a tool that a digest blocks."""
        flags, before = [], ""
        for word in self.flags:
            if "--json-schema" not in (before, word.partition("=")[0]):
                flags.append(word)
            before = word
        return self._replace(flags=flags, schema=None)

    def moved(self, old: str, new: str) -> "Profile":
        """Return the profile with its paths under the project's new root."""
        return self if old == new else Profile(**rebased(self._asdict(), old, new))

    def defaulting_to(self, model: str | None) -> "Profile":
        """Return the profile with that model, unless it already names one."""
        return self._replace(model=self.model or model)


class NewProfile(NamedTuple):
    """A new handle's profile, with the facts that only its spawn needs."""

    profile: Profile
    effort: Effort
    standing_effort: Effort
    """The effort that the agent's effort class gives, when there is no `--effort`."""
    model: str
    warnings: tuple[TurnWarning, ...] = ()


class NewWorktree(NamedTuple):
    name: str
    cwd: str
    warnings: list[TurnWarning]
