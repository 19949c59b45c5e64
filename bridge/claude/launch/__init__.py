"""What `claude` is started with, and what it makes of that: flags, permissions and hooks."""
