"""Drop the columns that are no longer used, and give three the names that the code has for them.

The tables are rebuilt, because `DROP COLUMN` needs a newer SQLite than some supported systems have.
"""

SQL = """
ALTER TABLE generations RENAME COLUMN warm TO resumable;

CREATE TABLE new_handles (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, profile TEXT NOT NULL, settings TEXT NOT NULL,
    effort TEXT NOT NULL, batch_id INTEGER, one_turn INTEGER NOT NULL, usage TEXT NOT NULL,
    cost_usd REAL NOT NULL, unknown_costs INTEGER NOT NULL, runner_pid INTEGER, closed_at REAL,
    pruned INTEGER NOT NULL, runner, root, worktree, conflicts, conflicts_after, notes,
    secret_marks, always_allowed, notices_seen
);
INSERT INTO new_handles SELECT
    id, name, launch, settings, effort, batch_id, one_turn, usage, cost_usd, unknown_costs,
    runner_pid, closed_at, pruned, runner, root, worktree, conflicts, conflicts_after, notes,
    secret_marks, always_allowed, notices_seen
FROM handles;
DROP TABLE handles;
ALTER TABLE new_handles RENAME TO handles;
CREATE INDEX handles_by_name ON handles (name);
CREATE UNIQUE INDEX open_handles ON handles (name) WHERE closed_at IS NULL;

CREATE TABLE new_invocations (
    id INTEGER PRIMARY KEY, process_id INTEGER NOT NULL, handle_id INTEGER NOT NULL,
    generation INTEGER NOT NULL, turn INTEGER, folder TEXT NOT NULL, session_id TEXT NOT NULL,
    resumed INTEGER NOT NULL, effort TEXT NOT NULL, claude_home TEXT NOT NULL,
    transcript_from INTEGER NOT NULL, started_at REAL NOT NULL, budget_usd REAL, ended_at REAL,
    outcome TEXT, usage TEXT NOT NULL, cost_usd REAL, job, forked, inherited, notes_sent, tree,
    snapshot, may_have_written, model_asked, has_schema, cost_partial, alarms
);
INSERT INTO new_invocations SELECT
    id, id, handle_id, generation, turn, folder, session_id, resumed, effort, claude_home,
    transcript_from, started_at, budget_usd, ended_at, outcome, usage, cost_usd, job, forked,
    inherited, notes_sent, tree, snapshot, may_have_written, model_asked, owes_data, cost_partial,
    alarms
FROM invocations;
DROP TABLE invocations;
ALTER TABLE new_invocations RENAME TO invocations;
CREATE INDEX invocations_by_handle ON invocations (handle_id);
CREATE UNIQUE INDEX one_process_a_handle ON invocations (handle_id) WHERE ended_at IS NULL;
CREATE INDEX invocations_by_end ON invocations (ended_at, cost_usd);
CREATE UNIQUE INDEX invocations_by_process ON invocations (process_id);
"""
