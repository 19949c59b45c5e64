"""All that knows Phanes: the batch referee, roles, the roster and the hot files."""
