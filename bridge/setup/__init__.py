"""Looking after a project: `doctor`, `init` and `gc`."""
