-- Changes that are put off until the statement leaves their page.
-- in place: t
CREATE TABLE t (id int PRIMARY KEY, k int, v int CHECK (v < 1000), note text) WITH (fillfactor = 60);
CREATE INDEX ON t (k);
CREATE TABLE source (id int) USING heap;
INSERT INTO t SELECT g, g, 0, 'some note' FROM generate_series(1, 600) g;
INSERT INTO source SELECT generate_series(1, 600, 2);
CREATE VIEW contents AS
SELECT count(*), md5(string_agg(t::text, '' ORDER BY id)),
	(SELECT count(*) FROM source s WHERE (SELECT true FROM t WHERE k = s.id LIMIT 1)) AS by_key
FROM t;
ANALYZE t;

UPDATE t SET v = v + s.id, k = k + 1, note = 'short' FROM source s WHERE s.id = t.id;
TABLE contents;
WITH u AS (UPDATE t SET k = k - 1 RETURNING old.k AS was, new.k, new.xmin = pg_current_xact_id()::xid AS mine)
SELECT sum(was), sum(k), bool_and(mine) FROM u;
TABLE contents;

-- A row that is met again has been changed already.
UPDATE t SET v = v + 1 FROM source s WHERE s.id / 4 = t.id;
MERGE INTO t USING (VALUES (1), (2), (3), (3)) s(id) ON s.id = t.id WHEN MATCHED THEN UPDATE SET v = 0;	-- fails
INSERT INTO t (id) VALUES (1), (2), (3), (3) ON CONFLICT (id) DO UPDATE SET v = 0;	-- fails
WITH u AS (UPDATE t SET v = 1 WHERE id < 20 RETURNING id) DELETE FROM t WHERE id IN (SELECT id FROM u);
TABLE contents;

-- A key is free as soon as its row is deleted.
WITH d AS (DELETE FROM t WHERE id < 50 RETURNING *, xmax = pg_current_xact_id()::xid AS mine)
INSERT INTO t SELECT id, k, v + mine::int FROM d;
MERGE INTO t USING generate_series(100, 140) g ON g = id
WHEN MATCHED AND id % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET v = 7;
INSERT INTO t SELECT g, g, 1 FROM generate_series(90, 150) g ON CONFLICT (id) DO UPDATE SET v = t.v + 1, k = 0;
TABLE contents;

-- An error takes back what is pending, and leaves no row held.
UPDATE t SET v = CASE id WHEN 230 THEN 1000 ELSE 5 END WHERE id > 200 RETURNING id;	-- fails
DO $$
BEGIN
	UPDATE t SET v = 2 FROM source s WHERE s.id = t.id;
	BEGIN
		UPDATE t SET v = 3, k = 1 / (t.id - 231) FROM source s WHERE s.id = t.id;
	EXCEPTION WHEN division_by_zero THEN
		UPDATE t SET v = v + 1 FROM source s WHERE s.id = t.id;
	END;
END $$;
TABLE contents;

-- Functions and triggers see each row's change when they do on heap.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT sum(v) FROM t); END';
UPDATE t SET v = v + 1 WHERE id BETWEEN 300 AND 312 RETURNING CASE WHEN id % 4 = 0 THEN total() END;
CREATE TRIGGER told AFTER UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION tell();
BEGIN;
UPDATE t SET v = v + 1 WHERE id BETWEEN 300 AND 304;
DELETE FROM t WHERE id BETWEEN 302 AND 306;
COMMIT;

-- Also if the statement is cut short.
ALTER FUNCTION tell() STABLE;
DO $$ DECLARE r int; BEGIN UPDATE t SET v = v + 1 WHERE id BETWEEN 400 AND 410 RETURNING id INTO r; END $$;	-- fails
ALTER FUNCTION tell() VOLATILE;
RESET ALL;
TABLE contents;

-- Locks that are held on a table that then goes, or gets another file.
CREATE TABLE doomed AS TABLE source;
BEGIN;
SELECT count(*) FROM (SELECT FROM doomed FOR UPDATE) s;
SELECT count(*) FROM (SELECT FROM t FOR SHARE) s;
DROP TABLE doomed;
TRUNCATE t;
PREPARE TRANSACTION 'locks';
ROLLBACK PREPARED 'locks';
TABLE contents;

-- An index's support functions run under a page lock, where nothing can be flushed.
CREATE FUNCTION by_query(int, int) RETURNS int IMMUTABLE STRICT LANGUAGE sql AS 'SELECT btint4cmp($1, $2)';
CREATE FUNCTION by_subtransaction(a int, b int) RETURNS int STRICT LANGUAGE plpgsql AS $$
BEGIN
	RETURN (SELECT btint4cmp(a, b));
EXCEPTION WHEN division_by_zero THEN
	RETURN 0;
END $$;
CREATE OPERATOR CLASS query_ops FOR TYPE int USING btree AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 by_query(int, int);
CREATE OPERATOR CLASS subtransaction_ops FOR TYPE int USING btree AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
	FUNCTION 1 by_subtransaction(int, int);
CREATE TABLE odd AS SELECT g AS id, g AS a, g AS b FROM generate_series(1, 20) g;
CREATE UNIQUE INDEX ON odd (id);
CREATE INDEX ON odd (a query_ops);
CREATE INDEX ON odd (b subtransaction_ops);
UPDATE odd SET a = a + 100, b = b + 100 RETURNING a;
UPDATE odd SET a = a + 100, b = b + 100 RETURNING a;
UPDATE odd SET id = CASE id WHEN 10 THEN -id ELSE id END, b = b + 1 RETURNING b;
SET enable_seqscan = off;
SELECT sum(a) FROM odd WHERE a > 0;
SELECT sum(b) FROM odd WHERE b > 0;
