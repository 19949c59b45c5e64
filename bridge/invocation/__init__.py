"""What a runner runs for a turn: an invocation of `claude`, and the set-up of its worktree."""
