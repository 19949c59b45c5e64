"""Format 1: the first tables. This step is released, so it must never change."""

SQL = """
CREATE TABLE handles (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, launch TEXT NOT NULL, settings TEXT NOT NULL,
    effort TEXT NOT NULL, batch_id INTEGER, one_turn INTEGER NOT NULL, usage TEXT NOT NULL,
    cost_usd REAL NOT NULL, unknown_costs INTEGER NOT NULL, runner_pid INTEGER,
    closed_at REAL, pruned INTEGER NOT NULL
);
CREATE INDEX handles_by_name ON handles (name);
CREATE UNIQUE INDEX open_handles ON handles (name) WHERE closed_at IS NULL;

CREATE TABLE generations (
    id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, number INTEGER NOT NULL,
    effort TEXT NOT NULL, session_id TEXT NOT NULL, session_used INTEGER NOT NULL,
    warm INTEGER NOT NULL, meter TEXT NOT NULL, model TEXT, pinned_model TEXT,
    carried TEXT NOT NULL, read_to INTEGER NOT NULL, recycle_asked INTEGER NOT NULL,
    retired TEXT, digest_due INTEGER NOT NULL, digest TEXT, digest_source TEXT,
    digest_path TEXT, UNIQUE (handle_id, number)
);
CREATE INDEX due_digests ON generations (handle_id) WHERE digest_due;

CREATE TABLE turns (
    id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, number INTEGER NOT NULL,
    effort TEXT NOT NULL, timeout REAL NOT NULL, queued_at REAL NOT NULL, batch_id INTEGER,
    role TEXT, steps TEXT NOT NULL, state TEXT NOT NULL, generation INTEGER, session_id TEXT,
    launches INTEGER NOT NULL, attempts TEXT NOT NULL, not_before REAL NOT NULL,
    may_have_acted INTEGER NOT NULL, run_s REAL NOT NULL, effort_observed TEXT, error TEXT,
    warnings TEXT NOT NULL, usage TEXT NOT NULL, cost_usd REAL, meter TEXT NOT NULL,
    retired TEXT, behind INTEGER, report_path TEXT, delivered INTEGER NOT NULL,
    UNIQUE (handle_id, number)
);
CREATE INDEX unfinished_turns ON turns (handle_id, number) WHERE state IN ('queued', 'running');
CREATE INDEX undelivered_turns ON turns (handle_id, number) WHERE NOT delivered;
CREATE INDEX batch_turns ON turns (batch_id) WHERE batch_id IS NOT NULL;

CREATE TABLE invocations (
    id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, generation INTEGER NOT NULL,
    turn INTEGER, folder TEXT NOT NULL, session_id TEXT NOT NULL, resumed INTEGER NOT NULL,
    effort TEXT NOT NULL, marker TEXT NOT NULL, pid INTEGER NOT NULL, boot TEXT NOT NULL,
    born REAL NOT NULL, claude_home TEXT NOT NULL, transcript_from INTEGER NOT NULL,
    started_at REAL NOT NULL, deadline REAL NOT NULL, budget_usd REAL, cut TEXT, cut_at REAL,
    ended_at REAL, outcome TEXT, usage TEXT NOT NULL, cost_usd REAL
);
CREATE INDEX invocations_by_handle ON invocations (handle_id);
CREATE UNIQUE INDEX one_process_a_handle ON invocations (handle_id) WHERE ended_at IS NULL;

CREATE TABLE events (
    id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX events_by_handle ON events (handle_id);

CREATE TABLE batches (id INTEGER PRIMARY KEY, baseline TEXT NOT NULL, closed_at REAL);
CREATE TABLE batch_events (
    id INTEGER PRIMARY KEY, batch_id INTEGER NOT NULL, data TEXT NOT NULL
);
CREATE INDEX events_by_batch ON batch_events (batch_id);
"""
