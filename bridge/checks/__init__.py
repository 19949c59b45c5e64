"""The check of a turn: the user's command, which must pass before the turn is `done`.

A checked turn alternates between `claude` and the command, and its `stage` says which is next.

job.py            what a runner launches when a check is due
run.py            one run of the command, as a supervised process
verdict.py        what a pass or a failure means for the turn
foreground.py     a run for a waiting command, outside any turn
failures.py       the words for a failed run, for the caller and for the worker
written_files.py  the files that a run wrote
protect.py        the files that the worker must leave alone
own_code.py       making a worktree's check test the worktree's code
"""
