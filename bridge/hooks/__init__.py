"""The short processes that a worker's `claude` starts: to ask leave, and to fetch messages."""
