"""A project's files under git: what each turn changed, and the worktrees of handles."""
