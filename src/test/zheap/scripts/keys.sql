-- Indexed columns that change.  An index must give each row once, under its right key.
-- in place: t named parted_low upserted
CREATE TABLE t (id int PRIMARY KEY, k int, state text, extra int, tags int[]) WITH (fillfactor = 50);
CREATE INDEX ON t (k);
CREATE INDEX ON t (state, k DESC) INCLUDE (extra);
CREATE INDEX ON t (id) WHERE state = 'new';
CREATE INDEX ON t USING gin (tags);
CREATE INDEX ON t USING hash (extra);
CREATE INDEX ON t USING brin (k);
INSERT INTO t SELECT g, g % 3, 'new', g, ARRAY[g % 5] FROM generate_series(1, 400) g;
VACUUM ANALYZE t;

CREATE FUNCTION answers(query text) RETURNS SETOF text LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
	SET LOCAL enable_bitmapscan = off;
	RETURN NEXT md5(via('Index Only Scan', query));
	SET LOCAL enable_indexonlyscan = off;
	RETURN NEXT md5(via('Index Scan', query));
	SET LOCAL enable_indexscan = off;
	SET LOCAL enable_bitmapscan = on;
	RETURN NEXT md5(via('Bitmap Index Scan', query));
	RESET enable_indexscan;
	RESET enable_indexonlyscan;
	RESET enable_bitmapscan;
END $$;
CREATE VIEW every_way AS
SELECT answers(query) FROM unnest(ARRAY[
	'SELECT k FROM t WHERE k = 1', 'SELECT k FROM t WHERE k > 0', 'SELECT k FROM t WHERE k IS NULL',
	'SELECT k FROM t WHERE k IN (0, 2, 7)', 'SELECT state, k, extra FROM t WHERE state > $$a$$',
	'SELECT id FROM t WHERE state = $$new$$ AND id > 0']) query;

-- To another key and back, in posting lists, and over entries that scans have marked dead.
UPDATE t SET k = k + 1;
TABLE every_way;
TABLE every_way;
UPDATE t SET k = k - 1 WHERE id % 2 = 0;
TABLE every_way;
UPDATE t SET k = NULL WHERE id = 5;
UPDATE t SET k = 2 WHERE id = 5;
UPDATE t SET k = NULL WHERE id = 5;
TABLE every_way;

-- Out of a predicate and into it again.
UPDATE t SET state = 'run' WHERE id < 300;
TABLE every_way;
UPDATE t SET state = 'new' WHERE id < 100;
TABLE every_way;
VACUUM t;
TABLE every_way;

-- An aborted key's entry finds nothing, until the row gets that key after all.
BEGIN;
UPDATE t SET k = 7 WHERE id < 50;
SAVEPOINT s;
UPDATE t SET k = 1, state = 'run' WHERE id < 80;
TABLE every_way;
ROLLBACK TO s;
TABLE every_way;
ROLLBACK;
TABLE every_way;
UPDATE t SET k = 7 WHERE id < 20;
TABLE every_way;

-- A scan does not meet again the rows that it drives forward.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
UPDATE t SET k = k + 1 WHERE k >= 0;
WITH u AS (UPDATE t SET k = k + 1 WHERE k >= 0 RETURNING k) SELECT count(*), sum(k) FROM u;
MERGE INTO t USING generate_series(0, 20) g ON k = g WHEN MATCHED THEN UPDATE SET k = k - 2;
SELECT min(k), max(k) FROM t;
SELECT string_agg(k::text, '') FROM (SELECT k FROM t ORDER BY k DESC) backward;

BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT id, k FROM t WHERE k >= 7 AND id < 6 ORDER BY k, id;
DECLARE d SCROLL CURSOR FOR SELECT k FROM t WHERE k >= 2 ORDER BY k;
MOVE 10 IN d;
UPDATE t SET k = k + 1;
FETCH ALL FROM c;
MOVE FORWARD ALL IN d;
MOVE BACKWARD ALL IN d;
COMMIT;

SET enable_hashjoin = off;
SET enable_nestloop = off;
SET enable_material = off;
SET enable_sort = off;
SELECT via('Merge Join', 'SELECT count(*), sum(a.id * b.id::bigint) FROM t a JOIN t b USING (k)');
RESET ALL;

SET enable_seqscan = off;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_index_scan_size = 0;
SET min_parallel_table_scan_size = 0;
SELECT via('Gather', 'SELECT count(*), sum(extra) FROM t WHERE k > 1');
SET enable_bitmapscan = off;
SELECT via('Gather', 'SELECT count(*), sum(extra) FROM t WHERE k > 1');
RESET ALL;
SELECT count(*) FROM t WHERE tags @> '{2}' AND k = 2;

-- Rebuilds serve a snapshot that sees older keys, and CLUSTER copies a row once.
BEGIN;
UPDATE t SET k = k + 1;
UPDATE t SET k = k - 1 WHERE id % 3 = 0;
SET LOCAL enable_sort = off;
CLUSTER t USING t_k_idx;
TABLE every_way;
REINDEX TABLE t;
TABLE every_way;
COMMIT;
SELECT count(*) FROM t;
VACUUM (INDEX_CLEANUP ON, PARALLEL 2) t;
TABLE every_way;

-- An index stores a name as a string, and may compress what the table does not.
CREATE TABLE named (id int, n name, long text) WITH (fillfactor = 10);
CREATE INDEX ON named (n);
CREATE INDEX ON named (long);
INSERT INTO named VALUES (1, 'a', repeat('a', 1000)), (2, 'a', repeat('a', 100000)), (3, 'a', noise(1, 2500));
UPDATE named SET n = 'b', long = replace(long, 'a', 'b');
UPDATE named SET n = 'a', long = replace(long, 'b', 'a') WHERE id < 3;
SELECT answers('SELECT n FROM named WHERE n >= $$a$$'), answers('SELECT long FROM named WHERE long > $$$$');
VACUUM named;
SELECT answers('SELECT n FROM named WHERE n >= $$a$$'), answers('SELECT long FROM named WHERE long > $$$$');
UPDATE named SET long = noise(2, 5000) WHERE id = 1;	-- fails

-- Keys that are equal, but not identical.
CREATE TABLE equal (id int, n numeric, f float8, k int, included int);
CREATE INDEX ON equal (n);
CREATE INDEX ON equal (f);
CREATE INDEX ON equal (k) INCLUDE (included);
INSERT INTO equal SELECT g, 3, 0, 0, 0 FROM generate_series(1, 6) g;
UPDATE equal SET n = 3.0 WHERE id = 1;
UPDATE equal SET f = '-0' WHERE id = 2;
UPDATE equal SET included = 1 WHERE id = 3;
UPDATE equal SET n = 4, f = 1, k = 1 WHERE id > 3;
UPDATE equal SET n = 3.00 WHERE id = 4;
UPDATE equal SET f = '-0' WHERE id = 5;
UPDATE equal SET k = 0, included = 2 WHERE id = 6;
SELECT answers('SELECT n FROM equal WHERE n > 0'), answers('SELECT f FROM equal WHERE f >= 0'),
	answers('SELECT k, included FROM equal WHERE k >= 0');

CREATE TABLE padded (k bpchar, t text);
CREATE INDEX ON padded (k);
CREATE INDEX ON padded (t bpchar_pattern_ops);
INSERT INTO padded VALUES ('a', 'a'), ('b', 'b');
UPDATE padded SET k = 'a ' WHERE k = 'a';
UPDATE padded SET t = 'b ' WHERE k = 'b';
SELECT answers('SELECT k FROM padded WHERE k >= $$a$$'), answers('SELECT t FROM padded WHERE t::bpchar ~>=~ $$a$$');

SELECT EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu')
	AND getdatabaseencoding() = 'UTF8' AS has_icu \gset
\if :has_icu
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE cased (k text COLLATE any_case);
CREATE INDEX ON cased (k);
INSERT INTO cased VALUES ('a');
UPDATE cased SET k = 'b';
UPDATE cased SET k = 'A';
SELECT answers('SELECT k FROM cased WHERE k >= $$a$$');
\endif

-- The planner looks up a column's ends, and insertions make room, among stale entries.
CREATE TABLE ends AS SELECT g AS id, g AS k FROM generate_series(1, 1000) g;
CREATE INDEX ON ends (k);
ANALYZE ends;
UPDATE ends SET k = 5000 WHERE id = 1;
UPDATE ends SET k = 1 WHERE id = 1;
SELECT count(*) FROM ends WHERE k > 999;
UPDATE ends SET k = k + 1;
UPDATE ends SET id = -id, k = k WHERE id % 2 = 0;
CREATE UNIQUE INDEX ON ends (id);
UPDATE ends SET id = id + 10000;
SELECT answers('SELECT k FROM ends WHERE k > 900');

CREATE TABLE parted (id int, k int) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (100);
CREATE INDEX ON parted (k);
INSERT INTO parted SELECT g, g FROM generate_series(1, 50) g;
UPDATE parted SET k = 50 - k;
SELECT answers('SELECT k FROM parted WHERE k < 20');

CREATE TABLE upserted (id int PRIMARY KEY, k int);
CREATE INDEX ON upserted (k);
INSERT INTO upserted VALUES (1, 1);
INSERT INTO upserted VALUES (1, 2), (2, 2) ON CONFLICT (id) DO UPDATE SET k = excluded.k;
SELECT answers('SELECT k FROM upserted WHERE k > 0');

-- Rows that grow into the room of those that have moved, and are rolled back.
CREATE TABLE filled (id int PRIMARY KEY, pad text);
INSERT INTO filled SELECT g, noise(g, 30 + g % 90) FROM generate_series(1, 600) g;
ALTER TABLE filled ADD COLUMN more text;
CREATE VIEW contents AS SELECT count(*), md5(string_agg(f::text, '' ORDER BY id)) FROM filled f;
BEGIN;
UPDATE filled SET more = 'abc' WHERE id % 2 = 0;
DECLARE c CURSOR FOR TABLE contents;
SAVEPOINT s;
UPDATE filled SET more = noise(id, 150) WHERE id % 3 = 0;
TABLE contents;
ROLLBACK TO s;
INSERT INTO filled SELECT g, '' FROM generate_series(601, 900) g;
UPDATE filled SET more = 'abcdefg';
FETCH c;
TABLE contents;
ROLLBACK;
VACUUM filled;
TABLE contents;
BEGIN;
CREATE TRIGGER told AFTER UPDATE ON filled FOR EACH ROW WHEN (NEW.id % 50 = 1) EXECUTE FUNCTION tell();
UPDATE filled SET more = 'abcdefg';
CREATE INDEX ON filled (pad);
CLUSTER filled USING filled_pkey;
COMMIT;
TABLE contents;
