-- The ways to ask for zheap, and its storage parameters.
CREATE TABLE by_using (a int) USING zheap WITH (transaction_slots = 8, fillfactor = 50);
CREATE TABLE by_engine (a int) WITH (storage_engine = 'zheap', fillfactor = 90);
CREATE TABLE by_engine_as WITH (storage_engine = 'zheap') AS SELECT 1 AS a;
SELECT relname, amname, reloptions
FROM pg_class JOIN pg_am ON pg_am.oid = relam WHERE relname LIKE 'by\_%' ORDER BY 1;

CREATE TABLE bad (a int) USING heap WITH (storage_engine = 'zheap');
CREATE TABLE bad (a int) WITH (storage_engine = 'nonesuch');
CREATE TABLE bad (a int) USING zheap WITH (transaction_slots = 0);
CREATE TABLE bad (a int) USING heap WITH (transaction_slots = 4);
CREATE TABLE bad (a int) USING zheap WITH (user_catalog_table = true);
ALTER TABLE by_engine SET (user_catalog_table = true);
SET default_table_access_method = zheap;
CREATE TABLE catalog (a int) WITH (user_catalog_table = true);
CREATE TABLE no_catalog (a int) WITH (user_catalog_table = false);
SELECT relname, amname FROM pg_class JOIN pg_am ON pg_am.oid = relam
WHERE relname IN ('catalog', 'no_catalog') ORDER BY 1;
DROP TABLE catalog, no_catalog;
RESET default_table_access_method;

-- A method's own parameters go with it.
ALTER TABLE by_using SET (exact_xmin);
ALTER TABLE by_using SET (exact_xmin = 7);
ALTER TABLE by_using SET (nonesuch = 1);
ALTER TABLE by_using SET ACCESS METHOD heap;
SELECT reloptions FROM pg_class WHERE relname = 'by_using';
ALTER TABLE by_using SET ACCESS METHOD zheap, SET (transaction_slots = 2);
SELECT reloptions FROM pg_class WHERE relname = 'by_using';

-- A file cannot pass to a table of another method.
CREATE FUNCTION swap_files(a regclass, b regclass) RETURNS void LANGUAGE sql AS $$
  UPDATE pg_class SET relfilenode = pg_relation_filenode(CASE oid WHEN a THEN b ELSE a END)
  WHERE oid IN (a, b) $$;
CREATE TABLE heap_copy USING heap AS SELECT 2 AS a;
CREATE TABLE zheap_copy USING zheap AS SELECT 3 AS a;
\set VERBOSITY terse
SELECT swap_files('by_engine_as', 'heap_copy');
UPDATE pg_class SET relam = 2 WHERE relname = 'by_engine_as';
\set VERBOSITY default
SELECT swap_files('by_engine_as', 'zheap_copy');
TABLE by_engine_as;

-- Stock loses the TID of a row that a scan has reordered, and cannot lock it.
CREATE TABLE shapes USING zheap AS
  SELECT g AS id, circle(point(g, g), 1 + g % 2) AS c FROM generate_series(1, 500) g;
CREATE INDEX ON shapes USING gist (c);
SET enable_sort = off;
SELECT id, ctid FROM shapes ORDER BY c <-> point(0, -9) LIMIT 3 FOR UPDATE;
RESET enable_sort;

-- The estimate of a heap table's size as zheap is within 5%.
CREATE FUNCTION estimate_is_close(columns text, nrows int, change text)
RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
  ratio float8;
BEGIN
  EXECUTE format('CREATE UNLOGGED TABLE sized USING heap AS
    SELECT %s FROM generate_series(1, %s) g', columns, nrows);
  EXECUTE change;
  ratio := pg_zheap_estimate_size('sized');
  ALTER TABLE sized SET ACCESS METHOD zheap;
  ratio := ratio / pg_relation_size('sized');
  DROP TABLE sized;
  RETURN abs(ratio - 1) < 0.05;
END $$;
SELECT shape, estimate_is_close(columns, nrows, change) FROM (VALUES
  ('no columns', '', 30000, ''),
  ('padded', 'true AS a, g::int8 AS b, false AS c, g::float8 AS d', 20000, ''),
  ('nulls', 'nullif(g % 2, 0)::int8 AS a, nullif(g % 3, 0)::text AS b', 20000, ''),
  ('varying', 'g, repeat(''x'', g % 100)', 10000, ''),
  ('wide', 'repeat(''x'', 1000 + g * 37 % 900)', 500, ''),
  ('compressed', 'repeat(md5(g::text), 200)', 2000, ''),
  ('out of line', 'g, ''''::text AS t', 3000,
   'ALTER TABLE sized ALTER t SET STORAGE EXTERNAL; UPDATE sized SET t = repeat(''x'', 2100)'),
  ('dead rows', 'g, md5(g::text)', 20000, 'DELETE FROM sized WHERE g % 3 > 0'),
  ('added column', 'g', 20000, 'ALTER TABLE sized ADD t text DEFAULT ''a default'''),
  ('long default', 'g', 9000, 'ALTER TABLE sized ADD t text DEFAULT repeat(''x'', 5000)'),
  ('two defaults', 'g', 500,
   'ALTER TABLE sized ADD t text DEFAULT repeat(''x'', 1900), ADD u text DEFAULT repeat(''y'', 1800)'),
  ('new storage', 'g, ''''::text AS t', 6000,
   'ALTER TABLE sized ALTER t SET STORAGE PLAIN; UPDATE sized SET t = repeat(''x'', 2100);
    ALTER TABLE sized ALTER t SET STORAGE EXTERNAL'),
  ('any length', 'g, repeat(''x'', g * 7919 % 1900)', 2000, ''),
  ('dropped column', 'g, md5(g::text)', 20000, 'ALTER TABLE sized DROP md5'),
  ('fillfactor', 'g', 20000, 'ALTER TABLE sized SET (fillfactor = 40)'),
  ('sampled', 'repeat(''x'', 1500 + g % 400)', 16000, '')
) AS shapes(shape, columns, nrows, change);
