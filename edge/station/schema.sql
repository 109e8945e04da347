-- Times are milliseconds since 1970, UTC.

CREATE TABLE IF NOT EXISTS station (
    id TEXT NOT NULL,
    secret TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    listened_ms INTEGER NOT NULL DEFAULT 0  -- the time for which it has been able to hear nodes, whatever its clock did
);

CREATE TABLE IF NOT EXISTS counts (name TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;

-- Every alert as its node sent it, in order of arrival.
CREATE TABLE IF NOT EXISTS alerts (
    arrival INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    node TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (id, node)
);

-- What one node heard: the start, updates and end that share an incident id. What comes after a verdict is
-- a further `part`, in an event of its own.
CREATE TABLE IF NOT EXISTS incidents (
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
    confidence REAL NOT NULL,               -- the peak
    count INTEGER NOT NULL,
    clip_alert TEXT,                        -- the first of its clips
    part INTEGER NOT NULL DEFAULT 1,
    possible INTEGER NOT NULL DEFAULT 0,
    latitude REAL,                          -- of the node, then
    longitude REAL,
    alerts INTEGER NOT NULL DEFAULT 1,      -- its starts and updates
    claimed_ms INTEGER,                     -- the latest `time` of its alerts, by the node's clock
    lateness_ms INTEGER NOT NULL DEFAULT 0, -- from that time until that alert arrived
    seq INTEGER,                            -- the highest of its alerts
    UNIQUE (name, node, kind, label, test, part)
);
CREATE INDEX IF NOT EXISTS incidents_by_event ON incidents (event);
CREATE INDEX IF NOT EXISTS incidents_by_node ON incidents (node, last_ms, event);
CREATE INDEX IF NOT EXISTS incidents_by_time ON incidents (began_ms);

-- The alerts under whose ids nodes keep audio. Not `covered` if it arrived after its event's verdict.
CREATE TABLE IF NOT EXISTS incident_clips (
    incident INTEGER NOT NULL,
    alert TEXT NOT NULL,
    time_ms INTEGER NOT NULL,
    confidence REAL NOT NULL,
    covered INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (incident, alert)
) WITHOUT ROWID;

-- What a ranger sees and judges: one incident, or those of several nodes that heard one sound.
-- It has the id of its first incident. Nothing new joins a threat that has a verdict.
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    test INTEGER NOT NULL,
    last_ms INTEGER NOT NULL,
    announced INTEGER NOT NULL DEFAULT 0,   -- 0 while it may be owed a notice
    verdict TEXT CHECK (verdict IN ('real', 'false')),
    verdict_ms INTEGER,                     -- when it was first judged
    arrival INTEGER NOT NULL DEFAULT 0,     -- of the latest alert that told of a new sound
    arrived_ms INTEGER NOT NULL DEFAULT 0,
    possible INTEGER NOT NULL DEFAULT 0,    -- until it is sure or promoted
    promoted TEXT CHECK (promoted IN ('neighbour', 'persistence')),
    review_ms INTEGER,                      -- when to consider promoting it
    notices INTEGER NOT NULL DEFAULT 0,
    withheld TEXT CHECK (withheld IN ('folded', 'trial', 'muted', 'history')),  -- why it had no notice of its own
    category TEXT GENERATED ALWAYS AS (
        CASE
            WHEN test THEN 'test'
            WHEN kind NOT IN ('chainsaw', 'gunshot') THEN 'other'
            WHEN verdict IS NOT NULL THEN 'checked'
            WHEN possible THEN 'possible'
            ELSE 'unchecked'
        END
    ) STORED
);
CREATE INDEX IF NOT EXISTS events_by_category ON events (category, last_ms);
CREATE INDEX IF NOT EXISTS events_by_arrival ON events (category, arrival);
CREATE INDEX IF NOT EXISTS events_by_label ON events (label, last_ms);
CREATE INDEX IF NOT EXISTS events_by_kind ON events (kind, category, last_ms);
CREATE INDEX IF NOT EXISTS events_by_verdict ON events (verdict, last_ms) WHERE verdict IS NOT NULL;
CREATE INDEX IF NOT EXISTS events_to_announce ON events (id) WHERE NOT announced;
CREATE INDEX IF NOT EXISTS events_to_review ON events (review_ms) WHERE review_ms IS NOT NULL;

-- What rangers did. `incident` is the event's id at the time.
CREATE TABLE IF NOT EXISTS actions (
    id INTEGER PRIMARY KEY,
    incident INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    ranger TEXT NOT NULL,
    type TEXT NOT NULL,
    value TEXT
);
CREATE INDEX IF NOT EXISTS actions_by_incident ON actions (incident);

CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, expires_ms INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS common_names (label TEXT PRIMARY KEY, common_name TEXT NOT NULL) WITHOUT ROWID;

-- The times of gunshot alerts by synced clocks, for grouping.
CREATE TABLE IF NOT EXISTS shots (
    time_ms INTEGER NOT NULL,
    incident INTEGER NOT NULL,
    node TEXT NOT NULL,
    PRIMARY KEY (time_ms, incident)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS shots_by_incident ON shots (incident);

-- When each round reached a node, by a synced clock.
CREATE TABLE IF NOT EXISTS onsets (
    time_us INTEGER NOT NULL,
    incident INTEGER NOT NULL,
    error_ms REAL NOT NULL,
    solved INTEGER NOT NULL DEFAULT 0,
    location INTEGER,
    PRIMARY KEY (time_us, incident)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS onsets_by_incident ON onsets (incident);
CREATE INDEX IF NOT EXISTS onsets_to_solve ON onsets (time_us) WHERE NOT solved;
CREATE TRIGGER IF NOT EXISTS onsets_placed AFTER UPDATE OF latitude, longitude ON incidents
BEGIN UPDATE onsets SET solved = 0 WHERE incident = new.id; END;

-- Where shots came from. `body` is a location as JSON.
CREATE TABLE IF NOT EXISTS locations (id INTEGER PRIMARY KEY, body TEXT NOT NULL);

-- For each UTC day, 96 little-endian int32: the incidents that began in each quarter of an hour.
CREATE TABLE IF NOT EXISTS species_days (
    day INTEGER NOT NULL,
    label TEXT NOT NULL,
    quarters BLOB NOT NULL,
    PRIMARY KEY (day, label)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS nodes (
    id TEXT PRIMARY KEY,
    heard_ms INTEGER,                          -- when its last message arrived; NULL if it is only planned
    status TEXT,
    latitude REAL,
    longitude REAL,
    reported TEXT NOT NULL DEFAULT 'unknown',  -- the condition, were the node not overdue
    allowance_ms INTEGER,                      -- the silence that makes it overdue
    problems INTEGER NOT NULL DEFAULT 0,
    silence_announced INTEGER NOT NULL DEFAULT 0,
    retired INTEGER NOT NULL DEFAULT 0,
    quiet_since_ms INTEGER NOT NULL DEFAULT 0, -- `station.listened_ms` at its last message
    unwell_since_ms INTEGER,                   -- `station.listened_ms` when it stopped listening
    clock_offset_ms INTEGER,                   -- how far its clock is ahead of the station's
    first_seq INTEGER,                         -- how far it had sent at its first status,
    first_ms INTEGER                           -- and when that was, by its own clock
);

-- One status an hour.
CREATE TABLE IF NOT EXISTS node_history (
    node TEXT NOT NULL,
    time_ms INTEGER NOT NULL,
    battery_percent REAL,
    battery_volts REAL,
    noise_floor_db REAL,
    PRIMARY KEY (node, time_ms)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS streams (
    node TEXT NOT NULL,
    stream TEXT NOT NULL,
    highest INTEGER NOT NULL,
    PRIMARY KEY (node, stream)
) WITHOUT ROWID;

-- Sequence numbers that have not arrived. `sent` once the node says that they have left it.
CREATE TABLE IF NOT EXISTS gaps (
    node TEXT NOT NULL,
    stream TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0,
    tries INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (node, stream, first)
) WITHOUT ROWID;

-- The station's outbox. `subject` is a clip's alert id, or a resend's stream.
CREATE TABLE IF NOT EXISTS requests (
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
CREATE INDEX IF NOT EXISTS requests_by_subject ON requests (node, type, subject);
CREATE INDEX IF NOT EXISTS requests_to_send ON requests (state) WHERE sent_ms IS NULL;

CREATE TABLE IF NOT EXISTS clips (node TEXT NOT NULL, alert TEXT NOT NULL, opus BLOB NOT NULL, PRIMARY KEY (node, alert));

-- A notice, for each target that has not yet taken it.
CREATE TABLE IF NOT EXISTS deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL,
    subject TEXT NOT NULL,
    threat_ms INTEGER NOT NULL,  -- when a threat was heard; 0 for other notices, which go after them
    notice TEXT NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    queued_ms INTEGER NOT NULL,
    error TEXT
);
CREATE INDEX IF NOT EXISTS deliveries_in_order ON deliveries (target, tries, threat_ms DESC);
CREATE INDEX IF NOT EXISTS deliveries_by_subject ON deliveries (subject);

-- Silent trials, mutes, and labels that are switched on for a time. A NULL node or label means every one.
CREATE TABLE IF NOT EXISTS notice_rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    type TEXT NOT NULL CHECK (type IN ('trial', 'mute', 'notify')),
    node TEXT,
    label TEXT,
    from_ms INTEGER NOT NULL,
    until_ms INTEGER NOT NULL,
    reason TEXT NOT NULL,
    ranger TEXT NOT NULL,
    open INTEGER NOT NULL DEFAULT 1  -- until its end has been announced
);

-- The last week's events that were worth a notice, by node: each node's usual rate, and what awaits a summary.
CREATE TABLE IF NOT EXISTS notice_log (
    node TEXT NOT NULL,
    label TEXT NOT NULL,
    time_ms INTEGER NOT NULL,
    late INTEGER NOT NULL,
    incident INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('sent', 'held', 'folded', 'summary'))
);
CREATE INDEX IF NOT EXISTS notice_log_by_node ON notice_log (node, label, time_ms);
CREATE INDEX IF NOT EXISTS notice_log_held ON notice_log (node, label) WHERE state = 'held';

-- The notice that told of an event, and the place that a follow-up last gave.
CREATE TABLE IF NOT EXISTS follow_ups (
    event INTEGER PRIMARY KEY,
    notice TEXT NOT NULL,
    due_ms INTEGER,
    sent INTEGER NOT NULL DEFAULT 0,
    places TEXT
);
CREATE INDEX IF NOT EXISTS follow_ups_due ON follow_ups (due_ms) WHERE due_ms IS NOT NULL;

-- What a target called a notice, so that a follow-up can change it there.
CREATE TABLE IF NOT EXISTS receipts (
    target TEXT NOT NULL,
    notice TEXT NOT NULL,
    receipt TEXT NOT NULL,
    PRIMARY KEY (target, notice)
) WITHOUT ROWID;

-- Each time that this file was rebuilt from a damaged one.
CREATE TABLE IF NOT EXISTS repairs (time_ms INTEGER NOT NULL, text TEXT NOT NULL, announced INTEGER NOT NULL DEFAULT 0);
