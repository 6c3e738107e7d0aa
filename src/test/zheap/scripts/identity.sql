-- System columns where a statement gives them back, or the row is not stored yet.

CREATE TABLE t (id int, v int);
INSERT INTO t SELECT g, 0 FROM generate_series(1, 3) g;

-- As postgres_fdw does when a join yields a row twice: each TID is good for one update.
CREATE PROCEDURE twice(statement text) LANGUAGE plpgsql AS $$
DECLARE
	target tid := ctid FROM t WHERE id = 1;
BEGIN
	EXECUTE statement USING target;
	EXECUTE statement USING target;
END $$;
CALL twice('UPDATE t SET v = v + 1 WHERE ctid = $1');
CALL twice('UPDATE t SET v = v + 10 WHERE ctid = ANY (ARRAY[$1])');
CALL twice('UPDATE t SET v = v + 100 FROM unnest(ARRAY[$1]) given WHERE given = t.ctid');
CALL twice('MERGE INTO t USING (SELECT) s ON t.ctid = $1 WHEN MATCHED THEN UPDATE SET v = v + 1000');
SELECT * FROM t ORDER BY id;

CREATE TABLE swept AS TABLE t;
UPDATE swept SET v = 1 WHERE ctid IN (SELECT ctid FROM swept LIMIT 2);
UPDATE swept SET v = 2 WHERE ctid >= '(0,0)' AND ctid < '(9,0)';
-- in place: swept

CREATE TABLE guarded (v int);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY names_all ON guarded
	USING (concat(xmin, xmax, cmin, cmax) <> '' AND v < 10);
GRANT ALL ON guarded TO pg_monitor;
GRANT USAGE ON SCHEMA work TO pg_monitor;
SET ROLE pg_monitor;
INSERT INTO guarded VALUES (1);
UPDATE guarded SET v = 2 RETURNING v;
UPDATE guarded SET v = 20; -- fails
RESET ROLE;

-- A scan that reorders its rows keeps their system columns.
CREATE TABLE shapes (id int, c circle);
BEGIN;
INSERT INTO shapes SELECT g, circle(point(g % 37, g % 41), 1 + g % 5) FROM generate_series(1, 1500) g;
CREATE INDEX ON shapes USING gist (c);
SET LOCAL enable_sort = off;
SELECT round(c <-> point(100, 100)), xmin = pg_current_xact_id()::xid
FROM shapes ORDER BY c <-> point(100, 100) LIMIT 3;
COMMIT;
