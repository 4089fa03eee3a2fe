-- Times are milliseconds since 1970. A subject is a kind and an id.

CREATE TABLE holders (
	id         TEXT PRIMARY KEY,
	expires_at INTEGER NOT NULL
) STRICT;

CREATE TABLE leases (
	fence   INTEGER PRIMARY KEY AUTOINCREMENT,
	kind    TEXT NOT NULL,
	subject TEXT NOT NULL,
	holder  TEXT NOT NULL REFERENCES holders ON DELETE CASCADE,
	UNIQUE (kind, subject)
) STRICT;
CREATE INDEX leases_by_holder ON leases (holder);

CREATE TABLE events (
	seq     INTEGER PRIMARY KEY AUTOINCREMENT,
	at      INTEGER NOT NULL,
	kind    TEXT NOT NULL,
	subject TEXT NOT NULL,
	type    TEXT NOT NULL,
	message TEXT NOT NULL,
	data    TEXT
) STRICT;
CREATE INDEX events_by_subject ON events (kind, subject, seq);
CREATE TRIGGER events_are_final BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'an event cannot be changed'); END;

CREATE TABLE requests (
	id          TEXT PRIMARY KEY,
	kind        TEXT NOT NULL,
	subject     TEXT NOT NULL,
	key         TEXT NOT NULL,
	type        TEXT NOT NULL,
	prompt      TEXT NOT NULL,
	action      TEXT NOT NULL,
	state       TEXT NOT NULL CHECK (state IN ('pending', 'answered', 'used', 'withdrawn')),
	asked_at    INTEGER NOT NULL,
	answer      TEXT,
	answered_by TEXT,
	answered_at INTEGER,
	UNIQUE (kind, subject, key)
) STRICT;
CREATE INDEX requests_by_state ON requests (state, kind);
CREATE TRIGGER requests_are_pinned BEFORE UPDATE OF kind, subject, type, prompt, action ON requests
BEGIN SELECT RAISE(ABORT, 'what a request asks cannot be changed'); END;

-- All but due_at, spec and memory is copied from those two, for listing.
CREATE TABLE monitors (
	id         TEXT NOT NULL UNIQUE,
	key        TEXT UNIQUE,
	created_at INTEGER NOT NULL,
	type       TEXT NOT NULL,
	host       TEXT NOT NULL,
	reference  TEXT NOT NULL,
	lane       TEXT NOT NULL,
	rank       INTEGER NOT NULL,
	state      TEXT NOT NULL,
	attention  TEXT NOT NULL,
	status     TEXT NOT NULL,
	reason     TEXT NOT NULL,
	detail     TEXT NOT NULL,
	listed     INTEGER NOT NULL,
	allowance  TEXT,
	began_at   INTEGER,
	checked_at INTEGER,
	due_at     INTEGER,
	ended_at   INTEGER,
	spec       TEXT NOT NULL,
	memory     TEXT NOT NULL,
	number     INTEGER PRIMARY KEY
) STRICT;
CREATE INDEX monitors_by_due ON monitors (due_at, lane, id) WHERE due_at IS NOT NULL;
CREATE INDEX monitors_by_rank ON monitors (rank, created_at, state, status, type, host, listed, ended_at);

CREATE TABLE outbox (
	seq      INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
	channel  TEXT NOT NULL,
	monitor  TEXT NOT NULL,
	state    TEXT NOT NULL CHECK (state IN ('pending', 'delivered', 'failed')),
	tries    INTEGER NOT NULL DEFAULT 0,
	tried_at INTEGER,
	next_at  INTEGER,
	error    TEXT NOT NULL DEFAULT '',
	PRIMARY KEY (seq, channel)
) STRICT, WITHOUT ROWID;
CREATE INDEX outbox_by_monitor ON outbox (monitor, channel, seq);
CREATE INDEX outbox_by_next ON outbox (channel, next_at) WHERE next_at IS NOT NULL;
