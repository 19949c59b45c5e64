"""Add the indexes that keep `history --since` and `status` from reading every past turn."""

SQL = """
CREATE INDEX turns_by_time ON turns (coalesce(ended_at, queued_at + run_s));
CREATE INDEX merge_events ON events (handle_id) WHERE kind IN ('merged', 'undone');
"""
