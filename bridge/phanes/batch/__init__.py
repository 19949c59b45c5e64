"""The batch protocol: its rules over recorded events, its documents, and its journal."""
