"""Everything that runs the `git` program: snapshots, patches, worktrees, undo and merge."""
