"""The names that `from bridge import ...` gives, except `AsyncBridge`, which needs asyncio."""

from bridge.api.changes.diff import Diff
from bridge.api.changes.merge import Merging
from bridge.api.changes.undo import Undoing
from bridge.api.handles.digest import Digest
from bridge.api.handles.set import Adjustment
from bridge.api.monitor.usage import UsageReport
from bridge.client.bridge import Bridge
from bridge.diagnosis.attention import Problem
from bridge.diagnosis.history import PastTurn
from bridge.diagnosis.status import HandleStatus
from bridge.diagnosis.why import Diagnosis
from bridge.model.changes import Change
from bridge.model.checks import CheckResult
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.effort import Effort
from bridge.model.endings import TurnError, TurnWarning
from bridge.model.errors import (
    BridgeError,
    DecisionNeeded,
    InvalidInput,
    Refused,
    StillRunning,
    StorageError,
    TurnFailed,
    UnknownHandle,
    UsageLimitReached,
)
from bridge.model.options import LaunchOptions, SetOptions, TurnOptions
from bridge.model.results import LogEntry, TurnResult
from bridge.model.states import Activity, HandleState, TurnState
from bridge.model.tasks import RunResult, TaskResult, TaskState
from bridge.model.tool_calls import Call, Decision, ToolRequest
from bridge.model.usage import Usage

__all__ = [
    "Activity",
    "Adjustment",
    "Bridge",
    "BridgeError",
    "Call",
    "Change",
    "CheckResult",
    "Decision",
    "DecisionNeeded",
    "Diagnosis",
    "Diff",
    "Digest",
    "Effort",
    "ErrorCode",
    "HandleState",
    "HandleStatus",
    "InvalidInput",
    "LaunchOptions",
    "LogEntry",
    "Merging",
    "PastTurn",
    "Problem",
    "Refused",
    "RunResult",
    "SetOptions",
    "StillRunning",
    "StorageError",
    "TaskResult",
    "TaskState",
    "ToolRequest",
    "TurnError",
    "TurnFailed",
    "TurnOptions",
    "TurnResult",
    "TurnState",
    "TurnWarning",
    "Undoing",
    "UnknownHandle",
    "Usage",
    "UsageLimitReached",
    "UsageReport",
    "WarningCode",
]
