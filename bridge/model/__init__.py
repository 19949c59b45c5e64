"""The values that every layer shares: states, events, errors, settings and results."""
