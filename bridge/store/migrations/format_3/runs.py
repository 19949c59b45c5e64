"""Add the runs of task files. A task is a handle that names its run."""

SQL = """
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, file TEXT NOT NULL, branch TEXT NOT NULL,
    base TEXT, has_branch INTEGER NOT NULL, passed_check TEXT, budget REAL
);
ALTER TABLE handles ADD COLUMN run_id;
ALTER TABLE handles ADD COLUMN task;
CREATE INDEX handles_by_run ON handles (run_id) WHERE run_id IS NOT NULL;
"""
