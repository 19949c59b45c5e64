"""All that runs the `git` program. Only `undo` and `merge` write the user's files.

locate     Where a repository is, found without running anything.
command    Run git so that the user's settings change nothing, and new objects are ours.
store      The private folder, and a snapshot's record in it.
snapshots  Record a working tree.
changes    Compare two records.
splicing   Join two stretches of work into one pair of records.
checkout   Write recorded files aside, and plan the renames that put them in place.
journal    Make those renames, all or none.
filtered   Find the files that an undo would strip of what a filter hides.
undo       Take back what changed between two records.
links      Tie a worktree to its repository, again after a move or a copy.
worktrees  Create, inspect and remove worktrees.
merge      Bring a worktree and its project together.
pruning    Drop what is no longer wanted.
"""
