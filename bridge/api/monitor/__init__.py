"""The commands that only look: status, logs and usage."""
