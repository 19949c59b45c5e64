"""What is fixed at spawn and replayed on every invocation of every generation."""

from typing import Any, NamedTuple

from bridge.rules.effort import Effort


class Launch(NamedTuple):
    claude: str
    cwd: str
    config_dir: str | None
    baseline: Effort
    max_tokens: int
    max_resumes: int
    max_cost: float | None
    timeout: float | None
    """None leaves it to the setting."""
    agent: str | None
    agent_file: str | None
    agent_checksum: int | None
    agent_flaws: list[str]
    model: str | None
    permission_mode: str | None
    flags: list[str]
    """The flags after `--`, less `--settings`."""
    claude_settings: dict[str, Any]
    """The content of every `--settings`, merged."""

    def for_a_digest(self) -> "Launch":
        """Less `--json-schema`, which would have the worker answer through a blocked tool."""
        schema = "--json-schema"
        pairs = zip(["", *self.flags], self.flags, strict=False)
        flags = [word for before, word in pairs if schema not in (before, word.partition("=")[0])]
        return self._replace(flags=flags)

    def defaulting_to(self, model: str | None) -> "Launch":
        return self._replace(model=self.model or model)
