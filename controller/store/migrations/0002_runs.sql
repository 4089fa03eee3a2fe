CREATE TABLE runs (
	id          TEXT NOT NULL UNIQUE,
	plan        TEXT NOT NULL,
	status      TEXT NOT NULL,
	origin      TEXT NOT NULL,
	forked_from TEXT,
	-- busy is 1 while a driver has something to do.
	busy        INTEGER NOT NULL,
	-- version rises with each write, and marks the nodes that it changed.
	version     INTEGER NOT NULL,
	summary     TEXT NOT NULL,
	head        TEXT NOT NULL
) STRICT;
CREATE INDEX runs_that_are_busy ON runs (id) WHERE busy;
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_parent ON runs (forked_from) WHERE forked_from IS NOT NULL;

CREATE TABLE run_definitions (
	run  TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
	body TEXT NOT NULL
) STRICT;
CREATE TRIGGER run_definitions_are_final BEFORE UPDATE ON run_definitions
BEGIN SELECT RAISE(ABORT, 'the plan and inputs of a run cannot be changed'); END;

CREATE TABLE run_hosts (
	run      TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
	name     TEXT NOT NULL,
	settings TEXT NOT NULL,
	version  INTEGER NOT NULL,
	PRIMARY KEY (run, name)
) STRICT;
CREATE INDEX run_hosts_by_version ON run_hosts (run, version);

-- A node is a step in one generation (lane -1), or one of its lanes.
CREATE TABLE run_nodes (
	run        TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
	generation INTEGER NOT NULL,
	step       TEXT NOT NULL,
	lane       INTEGER NOT NULL,
	-- attention is 1 for a lane that waits for a person, or is quarantined.
	attention  INTEGER NOT NULL,
	version    INTEGER NOT NULL,
	body       TEXT NOT NULL,
	PRIMARY KEY (run, generation, step, lane)
) STRICT;
CREATE INDEX run_nodes_by_version ON run_nodes (run, version);
CREATE INDEX run_nodes_for_attention ON run_nodes (run) WHERE attention;
