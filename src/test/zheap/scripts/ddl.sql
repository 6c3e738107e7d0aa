-- Commands that copy, rewrite or empty a table while it has aborted changes.
CREATE TABLE t (id int PRIMARY KEY, flag bool, v float8, name name, list int8[], big text);
INSERT INTO t SELECT g, g % 2 = 0, g, 'n' || g, ARRAY[g, NULL], CASE WHEN g % 100 = 0 THEN noise(g, 3000) END
FROM generate_series(1, 600) g;
\set check 'SELECT count(*), sum(hashtext(t::text)) FROM t;'
\set spoil 'SAVEPOINT s; UPDATE t SET v = -1, big = NULL; DELETE FROM t WHERE id < 50; INSERT INTO t VALUES (0); ROLLBACK TO s;'

BEGIN;
:spoil
ALTER TABLE t SET TABLESPACE elsewhere;
UPDATE t SET v = v + 1;
:spoil
CLUSTER t USING t_pkey;
:check
:spoil
ALTER TABLE t ALTER v TYPE numeric;
:spoil
ALTER TABLE t SET UNLOGGED;
:spoil
COMMIT;
:check

-- The old file comes back with its own changes undone.
BEGIN;
UPDATE t SET v = 0;
ALTER TABLE t SET LOGGED;
UPDATE t SET v = 1;
TRUNCATE t;
INSERT INTO t VALUES (1);
ROLLBACK;
:check
BEGIN;
UPDATE t SET v = v + 1 WHERE id < 100;
SAVEPOINT before_copy;
ALTER TABLE t SET TABLESPACE pg_default;
DELETE FROM t;
ROLLBACK TO before_copy;
COMMIT;
:check

BEGIN;
:spoil
ALTER TABLE t SET ACCESS METHOD heap;
:check
ALTER TABLE t SET ACCESS METHOD DEFAULT;
:check
COMMIT;

-- Short rows get the default that their column was added with.
ALTER TABLE t ADD added text DEFAULT 'first', DROP flag;
ALTER TABLE t ALTER added SET DEFAULT 'second';
BEGIN;
DECLARE early CURSOR FOR SELECT added FROM t WHERE id = 1;
UPDATE t SET added = 'third' WHERE id = 1 RETURNING old.added, new.added;
FETCH early;
ROLLBACK;
UPDATE t SET v = 0 WHERE id % 2 = 0;
CREATE TABLE copied AS TABLE t;
SELECT added, count(*) FROM copied GROUP BY 1;
VACUUM FULL t;
:check
ANALYZE t;
SELECT attname, null_frac, n_distinct FROM pg_stats WHERE tablename = 't' ORDER BY 1;

CREATE MATERIALIZED VIEW kept AS SELECT id, v FROM t;
CREATE UNIQUE INDEX ON kept (id);
UPDATE t SET v = 7 WHERE id < 10;
REFRESH MATERIALIZED VIEW CONCURRENTLY kept;
SELECT count(*), sum(v) FROM kept;
DELETE FROM t WHERE id > 300;
REFRESH MATERIALIZED VIEW kept;
SELECT count(*), sum(v) FROM kept;

-- A file that is emptied where it is gets new rows under the old undo.
BEGIN;
CREATE TABLE refilled AS SELECT g FROM generate_series(1, 1000) g;
SAVEPOINT s;
DELETE FROM refilled;
ROLLBACK TO s;
TRUNCATE refilled;
INSERT INTO refilled VALUES (1), (2);
COMMIT;
TABLE refilled;
CREATE TEMP TABLE fleeting (g int) ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO fleeting VALUES (1);
SAVEPOINT s;
UPDATE fleeting SET g = 2;
ROLLBACK TO s;
COMMIT;
BEGIN;
INSERT INTO fleeting VALUES (3);
TABLE fleeting;
COMMIT;

CREATE TABLE plain (t text STORAGE PLAIN);
INSERT INTO plain VALUES ('');
UPDATE plain SET t = repeat('x', 40000);	-- fails
