"""The columns that format 3 adds to existing tables.

Each line has the form `ALTER TABLE turns ADD COLUMN name DEFAULT value;`. Existing rows get the
default, which is JSON text for a compound value.
"""

SQL = """
ALTER TABLE handles ADD COLUMN set_up_with;
ALTER TABLE turns ADD COLUMN asked DEFAULT '{}';
ALTER TABLE handles ADD COLUMN owner;
ALTER TABLE handles ADD COLUMN last_check;
ALTER TABLE handles ADD COLUMN before_check;
ALTER TABLE turns ADD COLUMN no_check DEFAULT 0;
ALTER TABLE turns ADD COLUMN stage DEFAULT 'work';
ALTER TABLE turns ADD COLUMN checks DEFAULT '[]';
ALTER TABLE turns ADD COLUMN reworks DEFAULT 0;
ALTER TABLE turns ADD COLUMN gave_up DEFAULT 0;
ALTER TABLE invocations ADD COLUMN is_rework DEFAULT 0;
ALTER TABLE turns ADD COLUMN asker;
ALTER TABLE turns ADD COLUMN stop_reason DEFAULT '';
ALTER TABLE turns ADD COLUMN stopped_by_other DEFAULT 0;
ALTER TABLE generations ADD COLUMN digest_requests DEFAULT 0;
ALTER TABLE generations ADD COLUMN digest_owed DEFAULT NULL;
ALTER TABLE generations ADD COLUMN digest_asked_for DEFAULT '[]';
ALTER TABLE turns ADD COLUMN reached_model DEFAULT 0;
ALTER TABLE turns ADD COLUMN recycled DEFAULT NULL;
"""
