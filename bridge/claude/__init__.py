"""Everything that knows Claude Code: its command line, result, transcript and agent files."""
