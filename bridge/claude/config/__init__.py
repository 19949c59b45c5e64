"""Claude Code's settings files and agent files: where they are and what they hold."""
