"""The state changes of turns, generations and handles. Each change needs a `Transaction`."""
