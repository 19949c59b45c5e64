"""Reading a session's transcript: its entries, its token usage and its progress."""
