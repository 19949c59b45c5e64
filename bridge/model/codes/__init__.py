"""The codes by which a program tells errors and warnings apart."""

from bridge.model.codes.error_codes import ErrorCode
from bridge.model.codes.warning_codes import WarningCode

__all__ = ["ErrorCode", "WarningCode"]
