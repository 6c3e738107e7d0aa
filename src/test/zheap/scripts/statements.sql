-- One statement that meets a row twice, or returns what it has replaced.
-- in place: t bulk
CREATE TABLE t (id int PRIMARY KEY, v int, note text);
INSERT INTO t VALUES (1, 0, 'one'), (2, 0, 'two'), (3, 0, 'three');

UPDATE t SET v = v + 1 FROM (VALUES (1), (1), (1)) s (id) WHERE t.id = s.id RETURNING old, new;
UPDATE t SET note = upper(note) || note WHERE id = 1 RETURNING old.note, new.note;
UPDATE t SET note = noise(1, 3000) WHERE id = 1 RETURNING old.note, hashtext(new.note);
UPDATE t SET note = NULL WHERE id = 1 RETURNING hashtext(old.note), new.note;
MERGE INTO t USING (VALUES (1), (1)) s (id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = 9;	-- fails
MERGE INTO t USING (VALUES (2), (2)) s (id) ON t.id = s.id
WHEN MATCHED AND v = 0 THEN UPDATE SET v = 9 WHEN MATCHED THEN DO NOTHING;	-- fails
INSERT INTO t VALUES (1, 0), (1, 0) ON CONFLICT (id) DO UPDATE SET v = 9;	-- fails
INSERT INTO t VALUES (4, 0), (4, 0) ON CONFLICT (id) DO UPDATE SET v = 9;	-- fails
INSERT INTO t VALUES (4, 0), (4, 1), (1, 1) ON CONFLICT DO NOTHING RETURNING *;
INSERT INTO t VALUES (4, 0), (5, 0) ON CONFLICT (id) DO UPDATE SET v = 9 RETURNING old, new, xmax = 0;

WITH u AS (UPDATE t SET v = v + 100 RETURNING *)
SELECT u.id, u.v, t.v FROM u JOIN t USING (id) ORDER BY id;
WITH u AS (UPDATE t SET v = 0 WHERE id = 2 RETURNING id) DELETE FROM t WHERE id IN (TABLE u);
WITH u AS (UPDATE t SET v = 1 WHERE id = 2 RETURNING id) SELECT * FROM t WHERE id IN (TABLE u) FOR UPDATE;

-- A function changes the row under the statement; a lock is no change.
CREATE FUNCTION meddle(statement text) RETURNS int LANGUAGE plpgsql AS
$$ BEGIN EXECUTE statement; RETURN 7; END $$;
UPDATE t SET v = meddle('UPDATE t SET v = 5 WHERE id = 3') WHERE id = 3;	-- fails
UPDATE t SET v = meddle('SELECT FROM t FOR UPDATE') WHERE id = 3 RETURNING *;

-- Cursors.
BEGIN;
DECLARE plain CURSOR FOR SELECT * FROM t WHERE id = 3;
DECLARE locking CURSOR FOR SELECT * FROM t WHERE id IN (3, 4) ORDER BY id FOR UPDATE;
DECLARE held CURSOR WITH HOLD FOR SELECT * FROM t ORDER BY id;
FETCH plain;
UPDATE t SET v = v + 1 WHERE CURRENT OF plain RETURNING *;
UPDATE t SET v = v + 1 WHERE CURRENT OF plain RETURNING *;
FETCH locking;
DELETE FROM t WHERE CURRENT OF locking RETURNING *;
COMMIT;
FETCH ALL held;
CLOSE held;

-- System columns.
BEGIN;
SELECT pg_current_xact_id()::xid AS us \gset
UPDATE t SET v = 0 WHERE id = 1 RETURNING old.xmin = :'us', old.xmax = :'us', new.xmin = :'us', new.xmax;
SELECT id, xmin = :'us', tableoid::regclass FROM t ORDER BY id;
DELETE FROM t WHERE id = 1 RETURNING xmin = :'us', xmax = :'us';
MERGE INTO t USING (VALUES (2)) s (id) ON t.id = s.id WHEN MATCHED THEN DELETE RETURNING t.xmax = :'us';
ROLLBACK;
SELECT * FROM t WHERE ctid IN ('(0,0)', '(0,2047)', '(0,65535)', '(99,1)');

-- Statements that go a page at a time count, fail and roll back as others do.
CREATE TABLE bulk (id int, v int CHECK (v < 100), note text);
INSERT INTO bulk SELECT g, 0, 'row ' || g FROM generate_series(1, 2000) g;
INSERT INTO bulk SELECT g, g / 10, '' FROM generate_series(1, 2000) g;	-- fails
UPDATE bulk SET v = id / 10 WHERE id = 1500 OR id < 900;	-- fails
UPDATE bulk SET v = id % 100;
BEGIN;
DELETE FROM bulk WHERE id % 3 = 0;
SAVEPOINT s;
UPDATE bulk SET v = 0, note = NULL;
INSERT INTO bulk SELECT * FROM bulk;
ROLLBACK TO s;
UPDATE bulk SET v = v - 1 WHERE id % 2 = 0;
COMMIT;
SELECT count(*), sum(v), sum(hashtext(note)) FROM bulk;
