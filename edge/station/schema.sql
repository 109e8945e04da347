-- Times are milliseconds since 1970, UTC.

CREATE TABLE station (id TEXT NOT NULL, secret TEXT NOT NULL, created_ms INTEGER NOT NULL);

CREATE TABLE counts (name TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;

-- Every alert as its node sent it, in order of arrival.
CREATE TABLE alerts (
    arrival INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    node TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (id, node)
);

-- What one node heard: the start, updates and end that share an incident id.
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY,
    event INTEGER NOT NULL,
    node TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    test INTEGER NOT NULL,
    began_ms INTEGER NOT NULL,
    last_ms INTEGER NOT NULL,
    synced INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    confidence REAL NOT NULL,
    count INTEGER NOT NULL,
    clip_alert TEXT,
    UNIQUE (name, node, kind, label, test)
);
CREATE INDEX incidents_by_event ON incidents (event);
CREATE INDEX incidents_by_node ON incidents (node, last_ms, event);

-- What a ranger sees and judges: one incident, or those of several nodes that heard one shot.
-- It has the id of its first incident.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    test INTEGER NOT NULL,
    last_ms INTEGER NOT NULL,
    announced INTEGER NOT NULL DEFAULT 0,
    verdict TEXT CHECK (verdict IN ('real', 'false')),
    shelf TEXT GENERATED ALWAYS AS (
        CASE
            WHEN test THEN 'test'
            WHEN kind NOT IN ('chainsaw', 'gunshot') THEN 'other'
            WHEN verdict IS NULL THEN 'unchecked'
            ELSE 'checked'
        END
    ) STORED
);
CREATE INDEX events_by_shelf ON events (shelf, last_ms);
CREATE INDEX events_by_label ON events (label, last_ms);
CREATE INDEX events_to_announce ON events (id) WHERE NOT announced;
CREATE INDEX events_judged ON events (id) WHERE verdict IS NOT NULL;

CREATE TABLE common_names (label TEXT PRIMARY KEY, common_name TEXT NOT NULL) WITHOUT ROWID;

-- Gunshot onsets by synced clocks.
CREATE TABLE shots (
    time_ms INTEGER NOT NULL,
    incident INTEGER NOT NULL,
    node TEXT NOT NULL,
    PRIMARY KEY (time_ms, incident)
) WITHOUT ROWID;
CREATE INDEX shots_by_node ON shots (node);

-- For each UTC day, 96 little-endian int32: the incidents that began in each quarter of an hour.
CREATE TABLE species_days (
    day INTEGER NOT NULL,
    label TEXT NOT NULL,
    quarters BLOB NOT NULL,
    PRIMARY KEY (day, label)
) WITHOUT ROWID;

CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    heard_ms INTEGER NOT NULL,
    status TEXT,
    latitude REAL,
    longitude REAL,
    reported TEXT NOT NULL DEFAULT 'unknown',  -- the condition, were the node not overdue
    allowance_ms INTEGER,                      -- the silence that makes it overdue
    problems INTEGER NOT NULL DEFAULT 0,
    unwell_ms INTEGER,                         -- since when it has not been listening
    silence_announced INTEGER NOT NULL DEFAULT 0,
    retired INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE streams (
    node TEXT NOT NULL,
    stream TEXT NOT NULL,
    highest INTEGER NOT NULL,
    PRIMARY KEY (node, stream)
) WITHOUT ROWID;

-- Sequence numbers that have not arrived. `sent` once the node says that they have left it.
CREATE TABLE gaps (
    node TEXT NOT NULL,
    stream TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0,
    tries INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (node, stream, first)
) WITHOUT ROWID;

-- The station's outbox. `subject` is a clip's alert id, or a resend's stream.
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    node TEXT NOT NULL,
    type TEXT NOT NULL,
    subject TEXT NOT NULL,
    body TEXT NOT NULL,
    sent_ms INTEGER,
    reminders INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'accepted', 'confirmed', 'failed')),
    error TEXT
);
CREATE INDEX requests_by_subject ON requests (node, type, subject);
CREATE INDEX requests_to_send ON requests (state) WHERE sent_ms IS NULL;

CREATE TABLE clips (node TEXT NOT NULL, alert TEXT NOT NULL, opus BLOB NOT NULL, PRIMARY KEY (node, alert));

-- A notice, for each target that has not yet taken it.
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL,
    subject TEXT NOT NULL,
    threat_ms INTEGER NOT NULL,  -- when a threat was heard; 0 for other notices, which go after them
    notice TEXT NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    queued_ms INTEGER NOT NULL,
    error TEXT
);
CREATE INDEX deliveries_in_order ON deliveries (target, tries, threat_ms DESC);
CREATE INDEX deliveries_by_subject ON deliveries (subject);
