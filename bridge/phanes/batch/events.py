"""What can happen to a batch. Its whole state is computed from the list of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from bridge.model.effort import Effort
from bridge.model.endings import TurnWarning
from bridge.phanes.batch.plan import Step


class Role(StrEnum):
    """In chain order. A scout is outside any chain."""

    PRODUCER = "producer"
    CRITIC = "critic"
    SECURITY = "security"
    EXECUTOR = "executor"
    VISUAL = "visual"
    VERIFIER = "verifier"
    SCOUT = "scout"


REVIEWERS = (Role.CRITIC, Role.SECURITY)
CHECKS = (Role.VISUAL, Role.VERIFIER)
AFTER_REVIEW = (Role.EXECUTOR, *CHECKS)
MUST_STATE_OUTCOME = (Role.SECURITY, *AFTER_REVIEW)
"""An unclear report of these roles never counts. It would use up a step's one security review."""


class Disposition(StrEnum):
    ELEVATED = "elevated"
    DECLINED = "declined"
    REFUSED = "refused"


@dataclass(frozen=True)
class Opened:
    kind: ClassVar[str] = "Opened"

    plan: Sequence[Step]
    size: int
    baseline: Effort
    declared: bool = False
    max_reflect_loops: int = 3
    max_resumes: int = 6
    plan_path: str = ""
    plan_sha256: str = ""
    reports_folder: str = ""
    strict: bool = False
    in_phanes_project: bool = False
    """The project has a `phanesVersion`, so the receipt takes the form that Phanes reads."""


@dataclass(frozen=True)
class Resized:
    kind: ClassVar[str] = "Resized"

    asked: int
    by: str
    reason: str
    clamp: str | None
    from_report: bool = False

    @property
    def outcome(self) -> str:
        return f"clamped: {self.clamp}" if self.clamp else "adopted"


@dataclass(frozen=True)
class Disposed:
    kind: ClassVar[str] = "Disposed"

    step: str
    letter: str
    disposition: Disposition
    agent: str = ""
    reason: str = ""
    spends: bool = False


@dataclass(frozen=True)
class Began:
    """A turn passed the rules. One in the orchestrator's own session has no `turn_id`."""

    kind: ClassVar[str] = "Began"

    role: Role
    steps: Sequence[str]
    worker: str | None
    effort: Effort
    turn_id: int | None = None
    handle_id: int | None = None


@dataclass(frozen=True)
class Ended:
    """How the turn with this `turn_id` came out."""

    kind: ClassVar[str] = "Ended"

    turn_id: int | None
    reported: bool = True
    """False if it failed, was stopped or left its outcome in doubt: it is then due again."""
    passed: Mapping[str, bool] = field(default_factory=dict)
    """The verdict on each step that was given one."""
    failed_step: str | None = None
    generation: int | None = None
    report_path: str | None = None
    remarks: Sequence[str] = ()
    """What is wrong with its report."""
    warnings: Sequence[TurnWarning] = ()
    assumed: Sequence[str] = ()
    """The steps that pass only because nothing says otherwise."""
    unverified: bool = False
    findings: str = ""
    """An excerpt of its report, if it sent a step back."""


@dataclass(frozen=True)
class SelfFixed:
    kind: ClassVar[str] = "SelfFixed"

    role: Role
    step: str
    lines: int
    diff_path: str
    review: int = -1
    """Which of that role's passes it belongs to, from 0. The first release did not store it."""
    files: Mapping[str, int] = field(default_factory=dict)
    """The changed lines of each."""


@dataclass(frozen=True)
class Edited:
    """What a reviewer's bridge turn was seen to change."""

    kind: ClassVar[str] = "Edited"

    turn_id: int | None
    role: Role
    steps: Sequence[str]
    review: int
    files: Mapping[str, int]
    beyond_editing: str | None


@dataclass(frozen=True)
class Closed:
    kind: ClassVar[str] = "Closed"

    summary: str | None
    unmerged: Sequence[str] = ()
    """The steps that were applied only in a worktree, so the project lacks them."""
    undone: Sequence[str] = ()
    """The steps whose executor's turn was taken back by `undo`."""


Event = Opened | Resized | Disposed | Began | Ended | SelfFixed | Edited | Closed
