"""The command line: `commands/` has a file for each command, and `render/` prints the results."""
