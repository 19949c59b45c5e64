"""Record the `worktree_setup` of each worktree that has had a turn, so it doesn't run again."""

SQL = """
UPDATE handles SET set_up_with = json_extract(settings, '$.worktree_setup')
WHERE worktree NOT NULL AND id IN (SELECT handle_id FROM invocations);
"""
