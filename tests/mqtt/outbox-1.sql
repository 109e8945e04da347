-- A dump of an outbox that the first release wrote.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE alerts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    state INTEGER NOT NULL,
    body TEXT NOT NULL,  -- the alert's JSON, less stream and seq
    boot TEXT,           -- while the time is unsynced: the boot's id, and seconds since that boot
    boot_s REAL
);
INSERT INTO "alerts" VALUES(1,'gunshot',2,'{"v":1,"id":"72f46b44e57ffb98","node":"ridge","kind":"gunshot","label":"gunshot","incident":"c8bb18f86be5a315","phase":"start","time":"2027-03-04T05:06:07.890Z","clock":"synced","confidence":0.97}',NULL,NULL);
INSERT INTO "alerts" VALUES(2,'chainsaw',1,'{"v":1,"id":"86c8cd74ed8305f2","node":"ridge","kind":"chainsaw","label":"chainsaw","incident":"99c2507b246d12b2","phase":"start","time":"2027-03-04T05:06:07.890Z","clock":"synced","confidence":0.97}',NULL,NULL);
INSERT INTO "alerts" VALUES(3,'gunshot',0,'{"v":1,"id":"c01ccf782a6a4751","node":"ridge","kind":"gunshot","label":"gunshot","incident":"cdc1bb2d9f8754fd","phase":"start","time":"2027-03-04T05:06:07.890Z","clock":"unsynced","confidence":0.97}','earlier',60.5);
INSERT INTO "alerts" VALUES(4,'species',0,'{"v":1,"id":"7641f94ff330d8b1","node":"ridge","kind":"species","label":"Parus major","incident":"61b9ff53c02fdcf0","phase":"start","time":"2027-03-04T05:06:07.890Z","clock":"synced","confidence":0.97}',NULL,NULL);
CREATE TABLE outbox (stream TEXT NOT NULL, given_up INTEGER NOT NULL);
INSERT INTO "outbox" VALUES('3d94ec18',0);
CREATE INDEX by_state ON alerts (state, kind, seq);
CREATE INDEX unsynced ON alerts (boot) WHERE boot IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('alerts',4);
COMMIT;
