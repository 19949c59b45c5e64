"""The hooks that a worker's `claude` runs: to ask for approval, and to fetch messages."""
