"""The commands that only read: `status`, `why`, `history`, `logs` and `usage`.

They settle invocations that have ended, but never start a runner, because their caller may have
another environment than the orchestrator.
"""
