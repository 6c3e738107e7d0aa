-- Every kind of index and scan, over pages with more rows than heap's can have,
-- and changes that are committed, our own, or rolled back.
-- in place: t
CREATE TABLE t (id int, v int2);
INSERT INTO t SELECT g, 0 FROM generate_series(1, 5000) g;
CREATE INDEX by_btree ON t (id);
CREATE INDEX by_hash ON t USING hash ((id % 10));
CREATE INDEX by_gin ON t USING gin ((to_tsvector('simple', 'w' || id)));
CREATE INDEX by_gist ON t USING gist ((point(id, 0)));
CREATE INDEX by_spgist ON t USING spgist ((int4range(id, id + 2)));
CREATE INDEX by_part ON t ((-id)) INCLUDE (id) WHERE id % 2 = 0;
CREATE INDEX by_brin ON t USING brin (v) WITH (pages_per_range = 1);
UPDATE t SET v = id % 7;

-- Vacuum gives dead rows' places to new ones only once no index leads there.
BEGIN;
INSERT INTO t SELECT g, 50 FROM generate_series(1, 700) g;
ROLLBACK;
DELETE FROM t WHERE id % 11 = 0;
VACUUM ANALYZE t;
INSERT INTO t SELECT g, 1 FROM generate_series(6001, 7000) g;

CREATE VIEW through_indexes AS
SELECT via(name, 'SELECT count(*), sum(id), sum(v) FROM t WHERE ' || condition)
FROM (VALUES ('by_btree', 'id BETWEEN 250 AND 700'),
			 ('by_hash', 'id % 10 = 3'),
			 ('by_gin', $$to_tsvector('simple', 'w' || id) @@ 'w3:*'$$),
			 ('by_gist', $$point(id, 0) <@ box '(250,0),(700,0)'$$),
			 ('by_spgist', 'int4range(id, id + 2) && int4range(250, 700)'),
			 ('by_part', '-id > -700 AND id % 2 = 0'),
			 ('by_brin', 'v = 100'),
			 ('BitmapOr', 'id < 400 OR id % 10 = 3')) v (name, condition);

BEGIN;
UPDATE t SET v = 100 WHERE id % 5 = 3;
DELETE FROM t WHERE id % 13 = 0;
SAVEPOINT s;
UPDATE t SET v = -1;
DELETE FROM t WHERE id < 500;
ROLLBACK TO s;

SELECT via('Seq Scan', 'SELECT count(*), sum(id), sum(v) FROM t');
SELECT via('Sample Scan', 'SELECT count(*), sum(v) FROM t TABLESAMPLE bernoulli (100)');
SELECT via('Sample Scan', 'SELECT count(*), sum(v) FROM t TABLESAMPLE system (100)');
SET LOCAL enable_seqscan = off;
SELECT via('Tid Range Scan', $$SELECT count(*), sum(v) FROM t WHERE ctid > '(0,0)'$$);
SELECT via('Tid Scan', 'SELECT id, v FROM t WHERE ctid = ANY (ARRAY(SELECT ctid FROM t WHERE id % 1000 = 503))');
TABLE through_indexes;
SET LOCAL enable_indexscan = off;
TABLE through_indexes;
SET LOCAL enable_indexscan = on;
SELECT via('Backward', 'SELECT id, v FROM t ORDER BY id DESC LIMIT 3');
SELECT via('Index Only Scan', 'SELECT count(*) FROM t WHERE id < 1000');

-- Compiled expressions, if this build has JIT.
SET LOCAL jit_above_cost = 0;
SELECT v, count(*), sum(id) FROM t GROUP BY v ORDER BY v;
UPDATE t SET v = v + 1 WHERE id = 1 RETURNING old, new;
SET LOCAL jit = off;

SET LOCAL enable_seqscan = on;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT count(*), sum(v) FROM t;
SELECT count(*), sum(v) FROM t;
COMMIT;

ALTER TABLE t SET (parallel_workers = 1);
REINDEX TABLE t;
SET enable_seqscan = off;
TABLE through_indexes;
REINDEX TABLE CONCURRENTLY t;
TABLE through_indexes;

-- A bitmap that is short of memory gives up whole pages, however many rows they have.
CREATE TABLE tiny (v int2);
INSERT INTO tiny SELECT g % 100 FROM generate_series(1, 300000) g;
CREATE INDEX ON tiny (v) WHERE v < 3;
CREATE INDEX ON tiny ((v + 1)) WHERE v < 3;
CREATE FUNCTION lossily(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
	ASSERT plan @? '$.**."Lossy Heap Blocks" ? (@ > 0)', plan;
	RETURN via('Bitmap Heap Scan', query);
END $$;
SET work_mem = '64kB';
SET enable_indexscan = off;
SET max_parallel_workers_per_gather = 0;
SET jit = off;
SELECT lossily('SELECT count(*), sum(v) FROM tiny WHERE v < 3');
SELECT lossily('SELECT count(*), sum(v) FROM tiny WHERE v = 0 OR (v + 1 = 3 AND v < 3)');
