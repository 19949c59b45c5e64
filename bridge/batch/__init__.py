"""The Phanes batch protocol: the orchestrator judges; this counts, refuses and records."""
