"""The names that `from bridge import ...` gives, but for `AsyncBridge`, which needs asyncio."""

from bridge.api.accounting import UsageReport
from bridge.api.client import Bridge
from bridge.api.digests import Digest
from bridge.api.options import LaunchOptions, TurnOptions
from bridge.diagnosis.status import HandleStatus
from bridge.diagnosis.why import Diagnosis
from bridge.rules.effort import Effort
from bridge.rules.endings import TurnError, TurnWarning
from bridge.rules.errors import (
    BridgeError,
    InvalidInput,
    Refused,
    StillRunning,
    StorageError,
    TurnFailed,
    UnknownHandle,
    UsageLimitReached,
)
from bridge.rules.results import TurnResult
from bridge.rules.states import Activity, HandleState, TurnState
from bridge.rules.usage import Usage

__all__ = [
    "Activity",
    "Bridge",
    "BridgeError",
    "Diagnosis",
    "Digest",
    "Effort",
    "HandleState",
    "HandleStatus",
    "InvalidInput",
    "LaunchOptions",
    "Refused",
    "StillRunning",
    "StorageError",
    "TurnError",
    "TurnFailed",
    "TurnOptions",
    "TurnResult",
    "TurnState",
    "TurnWarning",
    "UnknownHandle",
    "Usage",
    "UsageLimitReached",
    "UsageReport",
]
