"""Format 2: approvals, messages, changes and worktrees.

This step is released, so it must never change.
"""

SQL = """
ALTER TABLE handles ADD COLUMN [format] DEFAULT 1;
ALTER TABLE handles ADD COLUMN [runner_format] DEFAULT 1;
ALTER TABLE handles ADD COLUMN [runner] DEFAULT NULL;
ALTER TABLE handles ADD COLUMN [root] DEFAULT '';
ALTER TABLE handles ADD COLUMN [worktree] DEFAULT NULL;
ALTER TABLE handles ADD COLUMN [conflicts] DEFAULT '[]';
ALTER TABLE handles ADD COLUMN [conflicts_after] DEFAULT 0;
ALTER TABLE handles ADD COLUMN [notes] DEFAULT '[]';
ALTER TABLE handles ADD COLUMN [secret_marks] DEFAULT '[]';
ALTER TABLE handles ADD COLUMN [always_allowed] DEFAULT '[]';
ALTER TABLE handles ADD COLUMN [notices_seen] DEFAULT '[]';

ALTER TABLE generations ADD COLUMN [source_id] DEFAULT NULL;
ALTER TABLE generations ADD COLUMN [fork_of] DEFAULT NULL;
ALTER TABLE generations ADD COLUMN [model_asked] DEFAULT NULL;
ALTER TABLE generations ADD COLUMN [by_path] DEFAULT 0;

ALTER TABLE turns ADD COLUMN [paused_at] DEFAULT 0.0;
ALTER TABLE turns ADD COLUMN [effort_applied] DEFAULT 1;
ALTER TABLE turns ADD COLUMN [hint] DEFAULT NULL;
ALTER TABLE turns ADD COLUMN [cost_partial] DEFAULT 0;
ALTER TABLE turns ADD COLUMN [key] DEFAULT NULL;
ALTER TABLE turns ADD COLUMN [strict] DEFAULT 0;
ALTER TABLE turns ADD COLUMN [once] DEFAULT 0;
ALTER TABLE turns ADD COLUMN [attached] DEFAULT '[]';
ALTER TABLE turns ADD COLUMN [awaited] DEFAULT '[]';
ALTER TABLE turns ADD COLUMN [blocked] DEFAULT 0;
ALTER TABLE turns ADD COLUMN [place] DEFAULT 0;
ALTER TABLE turns ADD COLUMN [replaces] DEFAULT NULL;
ALTER TABLE turns ADD COLUMN [replaced_by] DEFAULT NULL;
ALTER TABLE turns ADD COLUMN [follow_up] DEFAULT NULL;
ALTER TABLE turns ADD COLUMN [denied] DEFAULT '[]';
ALTER TABLE turns ADD COLUMN [remedy] DEFAULT '[]';
ALTER TABLE turns ADD COLUMN [ended_at] DEFAULT NULL;
ALTER TABLE turns ADD COLUMN [ending_id] DEFAULT 0;
ALTER TABLE turns ADD COLUMN [changes] DEFAULT NULL;
ALTER TABLE turns ADD COLUMN [snapshots] DEFAULT '[]';
ALTER TABLE turns ADD COLUMN [tree] DEFAULT NULL;
ALTER TABLE turns ADD COLUMN [changes_prefix] DEFAULT '';

ALTER TABLE invocations ADD COLUMN [job] DEFAULT 'turn';
ALTER TABLE invocations ADD COLUMN [format] DEFAULT 1;
ALTER TABLE invocations ADD COLUMN [clock_at] DEFAULT NULL;
ALTER TABLE invocations ADD COLUMN [namespace] DEFAULT '';
ALTER TABLE invocations ADD COLUMN [forked] DEFAULT 0;
ALTER TABLE invocations ADD COLUMN [inherited] DEFAULT
'{"usage": {"input_tokens": 0, "output_tokens": 0, \
"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}, "cost_usd": 0.0}';
ALTER TABLE invocations ADD COLUMN [notes_sent] DEFAULT 0;
ALTER TABLE invocations ADD COLUMN [tree] DEFAULT NULL;
ALTER TABLE invocations ADD COLUMN [snapshot] DEFAULT NULL;
ALTER TABLE invocations ADD COLUMN [may_have_written] DEFAULT 0;
ALTER TABLE invocations ADD COLUMN [model_asked] DEFAULT NULL;
ALTER TABLE invocations ADD COLUMN [owes_data] DEFAULT 0;
ALTER TABLE invocations ADD COLUMN [abort_cause] DEFAULT '';
ALTER TABLE invocations ADD COLUMN [abort_left_to_runner] DEFAULT 0;
ALTER TABLE invocations ADD COLUMN [cost_partial] DEFAULT 0;
ALTER TABLE invocations ADD COLUMN [alarms] DEFAULT '[]';

CREATE TABLE requests (id INTEGER PRIMARY KEY);
ALTER TABLE requests ADD COLUMN [handle_id] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [number] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [turn] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [invocation_id] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [call] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [identity] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [subagent] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [asked_at] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [asked_clock] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [state] DEFAULT 'open';
ALTER TABLE requests ADD COLUMN [reason] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [settled_clock] DEFAULT NULL;
ALTER TABLE requests ADD COLUMN [taken] DEFAULT 0;

CREATE TABLE messages (id INTEGER PRIMARY KEY);
ALTER TABLE messages ADD COLUMN [handle_id] DEFAULT NULL;
ALTER TABLE messages ADD COLUMN [turn] DEFAULT NULL;
ALTER TABLE messages ADD COLUMN [text] DEFAULT NULL;
ALTER TABLE messages ADD COLUMN [state] DEFAULT 'waiting';

ALTER TABLE events ADD COLUMN [turn] DEFAULT NULL;
ALTER TABLE events ADD COLUMN [data] DEFAULT NULL;
ALTER TABLE events ADD COLUMN [unsent] DEFAULT 0;
ALTER TABLE events ADD COLUMN [failed_sends] DEFAULT 0;
ALTER TABLE events ADD COLUMN [trouble] DEFAULT NULL;

CREATE TABLE location (id INTEGER PRIMARY KEY);
ALTER TABLE location ADD COLUMN [root] DEFAULT NULL;
ALTER TABLE location ADD COLUMN [inode] DEFAULT NULL;
ALTER TABLE location ADD COLUMN [uid] DEFAULT NULL;

CREATE TRIGGER outdated_runner BEFORE INSERT ON invocations
WHEN NEW.format < (SELECT format FROM handles WHERE id = NEW.handle_id)
BEGIN
    SELECT RAISE(ABORT, 'no damage: a newer phanes-bridge takes this handle over');
END;
CREATE TRIGGER outdated_digest AFTER INSERT ON invocations WHEN NEW.turn IS NULL
BEGIN
    UPDATE invocations SET job = 'digest' WHERE id = NEW.id;
END;
UPDATE invocations SET job = 'digest' WHERE turn IS NULL;
UPDATE events SET turn = CAST(substr(text, instr(text, '#') + 1) AS INTEGER)
WHERE kind IN ('queued', 'launched', 'retrying', 'retried', 'done', 'failed', 'stopped')
AND instr(text, '#');
CREATE UNIQUE INDEX requests_by_handle ON requests (handle_id, number);
CREATE INDEX requests_by_invocation ON requests (invocation_id);
CREATE INDEX open_requests ON requests (handle_id) WHERE state = 'open';
CREATE INDEX messages_by_turn ON messages (handle_id, turn);
CREATE INDEX turns_behind ON turns (handle_id, behind, place, number) WHERE behind IS NOT NULL;
CREATE INDEX unsent_events ON events (id) WHERE unsent;
CREATE INDEX troubled_events ON events (id) WHERE trouble IS NOT NULL;
CREATE INDEX invocations_by_end ON invocations (ended_at, cost_usd);
CREATE INDEX turns_by_key ON turns ([key]) WHERE [key] IS NOT NULL;
CREATE INDEX turns_by_ending ON turns (handle_id, ending_id, number);
CREATE INDEX invocations_by_marker ON invocations (marker);
CREATE INDEX invocations_by_birth ON invocations (boot, born);
"""
