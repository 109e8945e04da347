-- A station.db of version 1, as that version wrote it.
BEGIN TRANSACTION;
CREATE TABLE alerts (
    arrival INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    node TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (id, node)
);
INSERT INTO "alerts" VALUES(1,'first','a','{"v":1,"id":"first","node":"a","kind":"gunshot","label":"gunshot","incident":"shot","phase":"start","time":"2026-09-21T14:13:11.000Z","clock":"synced","confidence":0.9,"stream":"4a5311ef","seq":1,"count":1,"clip":true}');
INSERT INTO "alerts" VALUES(2,'other','b','{"v":1,"id":"other","node":"b","kind":"gunshot","label":"gunshot","incident":"64ecb604f0ad848d","phase":"start","time":"2026-09-21T14:13:12.000Z","clock":"synced","confidence":0.9,"stream":"7afab72c","seq":1,"clip":true}');
INSERT INTO "alerts" VALUES(3,'second','a','{"v":1,"id":"second","node":"a","kind":"gunshot","label":"gunshot","incident":"shot","phase":"update","time":"2026-09-21T14:13:15.000Z","clock":"synced","confidence":0.9,"stream":"4a5311ef","seq":2,"count":2,"clip":true}');
INSERT INTO "alerts" VALUES(4,'78b7bb0454d2f151','a','{"v":1,"id":"78b7bb0454d2f151","node":"a","kind":"chainsaw","label":"chainsaw","incident":"saw","phase":"start","time":"2026-09-21T14:13:16.000Z","clock":"synced","confidence":0.9,"stream":"4a5311ef","seq":3,"clip":true}');
INSERT INTO "alerts" VALUES(5,'a28ce5d910a39db2','b','{"v":1,"id":"a28ce5d910a39db2","node":"b","kind":"species","label":"Parus major","incident":"87a4d0f795147983","phase":"start","time":"2026-09-21T14:13:17.000Z","clock":"synced","confidence":0.9,"stream":"7afab72c","seq":2,"common_name":"Great Tit","clip":true}');
INSERT INTO "alerts" VALUES(6,'1a9e74a979ba0a30','b','{"v":1,"id":"1a9e74a979ba0a30","node":"b","kind":"species","label":"Parus major","incident":"87a4d0f795147983","phase":"end","time":"2026-09-21T14:13:19.000Z","clock":"synced","confidence":0.9,"stream":"7afab72c","seq":3,"duration_s":2.0}');
INSERT INTO "alerts" VALUES(7,'bdc861c2f2a1aa45','b','{"v":1,"id":"bdc861c2f2a1aa45","node":"b","kind":"gunshot","label":"gunshot","incident":"482c173cba60f51c","phase":"start","time":"1970-01-01T00:00:00.005Z","clock":"unsynced","confidence":0.9,"stream":"7afab72c","seq":5,"clip":true,"test":true}');
CREATE TABLE clips (node TEXT NOT NULL, alert TEXT NOT NULL, opus BLOB NOT NULL, PRIMARY KEY (node, alert));
INSERT INTO "clips" VALUES('a','first',X'4F67675331');
INSERT INTO "clips" VALUES('a','second',X'4F67675332');
CREATE TABLE common_names (label TEXT PRIMARY KEY, common_name TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "common_names" VALUES('Parus major','Great Tit');
CREATE TABLE counts (name TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL,
    subject TEXT NOT NULL,
    threat_ms INTEGER NOT NULL,
    notice TEXT NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    queued_ms INTEGER NOT NULL,
    error TEXT
);
INSERT INTO "deliveries" VALUES(1,'webhook 1','event 1',1789999991000,'{"v":1,"id":"673ecdfe891f088438b4ca8f4093e39c","type":"threat","title":"Gunshot at a","text":"Heard 21 Sep 14:13 UTC. Confidence 90%. Also heard by b. The node is at 52.00000, 23.00000.","time":"2026-09-21T14:13:11.000Z","nodes":["a","b"],"kind":"gunshot","confidence":0.9,"clock":"synced","latitude":52.0,"longitude":23.0}',0,1790000000000,NULL);
INSERT INTO "deliveries" VALUES(2,'webhook 1','event 3',1789999996000,'{"v":1,"id":"f31c649449bd3d64f59b35cba2c8a633","type":"threat","title":"Chainsaw at a","text":"Heard 21 Sep 14:13 UTC. Confidence 90%. The node is at 52.00000, 23.00000.","time":"2026-09-21T14:13:16.000Z","nodes":["a"],"kind":"chainsaw","confidence":0.9,"clock":"synced","latitude":52.0,"longitude":23.0}',0,1790000000000,NULL);
INSERT INTO "deliveries" VALUES(3,'webhook 1','event 5',1790000000000,'{"v":1,"id":"dc54280ee0da579e248692b36598526a","type":"test","title":"TEST: alert from b","text":"Only a test, sent 21 Sep 14:13 UTC.","time":"2026-09-21T14:13:20.000Z","nodes":["b"],"kind":"gunshot","confidence":0.9,"clock":"unsynced","latitude":52.008993210126356,"longitude":23.0}',0,1790000000000,NULL);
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
INSERT INTO "events" VALUES(1,'gunshot','gunshot',0,1789999995000,1,'false');
INSERT INTO "events" VALUES(3,'chainsaw','chainsaw',0,1789999996000,1,NULL);
INSERT INTO "events" VALUES(4,'species','Parus major',0,1789999999000,1,NULL);
INSERT INTO "events" VALUES(5,'gunshot','gunshot',1,1790000000000,1,NULL);
CREATE TABLE gaps (
    node TEXT NOT NULL,
    stream TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0,
    tries INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (node, stream, first)
) WITHOUT ROWID;
INSERT INTO "gaps" VALUES('b','7afab72c',4,4,1,0);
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
INSERT INTO "incidents" VALUES(1,1,'a','shot','gunshot','gunshot',0,1789999991000,1789999995000,1,0,0.9,2,'first');
INSERT INTO "incidents" VALUES(2,1,'b','64ecb604f0ad848d','gunshot','gunshot',0,1789999992000,1789999992000,1,0,0.9,0,'other');
INSERT INTO "incidents" VALUES(3,3,'a','saw','chainsaw','chainsaw',0,1789999996000,1789999996000,1,0,0.9,0,'78b7bb0454d2f151');
INSERT INTO "incidents" VALUES(4,4,'b','87a4d0f795147983','species','Parus major',0,1789999997000,1789999999000,1,1,0.9,0,'a28ce5d910a39db2');
INSERT INTO "incidents" VALUES(5,5,'b','482c173cba60f51c','gunshot','gunshot',1,1790000000000,1790000000000,0,0,0.9,0,'bdc861c2f2a1aa45');
CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    heard_ms INTEGER NOT NULL,
    status TEXT,
    latitude REAL,
    longitude REAL,
    reported TEXT NOT NULL DEFAULT 'unknown',
    allowance_ms INTEGER,
    problems INTEGER NOT NULL DEFAULT 0,
    unwell_ms INTEGER,
    silence_announced INTEGER NOT NULL DEFAULT 0,
    retired INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "nodes" VALUES('a',1790000000000,'{"v":1,"node":"a","state":"listening","clock":"synced","interval_s":900.0,"latitude":52.0,"longitude":23.0,"problems":[],"stream":"4a5311ef","sent_through":0,"thresholds":{"chainsaw":0.8,"gunshot":0.85},"allows":["clip","settings"]}',52.0,23.0,'listening',1860000,0,NULL,0,0);
INSERT INTO "nodes" VALUES('b',1790000000000,'{"v":1,"node":"b","state":"listening","clock":"synced","interval_s":900.0,"latitude":52.008993210126356,"longitude":23.0,"problems":[],"stream":"7afab72c","sent_through":5,"thresholds":{"chainsaw":0.8,"gunshot":0.85},"allows":["clip","settings"]}',5.20089932101263556756e+01,23.0,'listening',1860000,0,NULL,0,0);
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
INSERT INTO "requests" VALUES('4df304aa8f12ed83','b','resend','7afab72c','{"v":1,"id":"4df304aa8f12ed83","type":"resend","stream":"7afab72c","ranges":[[4,4]]}',NULL,0,'waiting',NULL);
INSERT INTO "requests" VALUES('a5198b1d4062f4a7','a','settings','','{"v":1,"id":"a5198b1d4062f4a7","type":"settings","detect":{"gunshot":{"threshold":0.9}}}',NULL,0,'waiting',NULL);
CREATE TABLE shots (
    time_ms INTEGER NOT NULL,
    incident INTEGER NOT NULL,
    node TEXT NOT NULL,
    PRIMARY KEY (time_ms, incident)
) WITHOUT ROWID;
INSERT INTO "shots" VALUES(1789999991000,1,'a');
INSERT INTO "shots" VALUES(1789999995000,1,'a');
INSERT INTO "shots" VALUES(1789999992000,2,'b');
CREATE TABLE species_days (
    day INTEGER NOT NULL,
    label TEXT NOT NULL,
    quarters BLOB NOT NULL,
    PRIMARY KEY (day, label)
) WITHOUT ROWID;
INSERT INTO "species_days" VALUES(20717,'Parus major',X'000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000');
CREATE TABLE station (id TEXT NOT NULL, secret TEXT NOT NULL, created_ms INTEGER NOT NULL);
INSERT INTO "station" VALUES('0a1b2c3d','5555555555555555555555555555555555555555555555555555555555555555',1790000000000);
CREATE TABLE streams (
    node TEXT NOT NULL,
    stream TEXT NOT NULL,
    highest INTEGER NOT NULL,
    PRIMARY KEY (node, stream)
) WITHOUT ROWID;
INSERT INTO "streams" VALUES('a','4a5311ef',3);
INSERT INTO "streams" VALUES('b','7afab72c',5);
CREATE INDEX incidents_by_event ON incidents (event);
CREATE INDEX incidents_by_node ON incidents (node, last_ms, event);
CREATE INDEX events_by_shelf ON events (shelf, last_ms);
CREATE INDEX events_by_label ON events (label, last_ms);
CREATE INDEX events_to_announce ON events (id) WHERE NOT announced;
CREATE INDEX events_judged ON events (id) WHERE verdict IS NOT NULL;
CREATE INDEX shots_by_node ON shots (node);
CREATE INDEX requests_by_subject ON requests (node, type, subject);
CREATE INDEX requests_to_send ON requests (state) WHERE sent_ms IS NULL;
CREATE INDEX deliveries_in_order ON deliveries (target, tries, threat_ms DESC);
CREATE INDEX deliveries_by_subject ON deliveries (subject);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('deliveries',3);
COMMIT;
PRAGMA user_version = 1;
