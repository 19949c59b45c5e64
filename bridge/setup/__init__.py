"""The commands that set up and maintain a project: `doctor`, `init` and `gc`."""
