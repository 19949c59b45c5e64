"""The commands that show, undo and merge what a worker changed."""
