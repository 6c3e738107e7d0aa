-- A temporary table, so that no other process decides what is pruned.
CREATE TEMP TABLE z (id int, v text) USING zheap;
CREATE TEMP VIEW z_counts AS
  SELECT 'exact' AS how, tuple_count, tuple_len, dead_tuple_count, dead_tuple_len,
         table_len - free_space AS used
    FROM pgstattuple('z')
  UNION ALL
  SELECT 'approx', approx_tuple_count, approx_tuple_len, dead_tuple_count, dead_tuple_len,
         table_len - approx_free_space
    FROM pgstattuple_approx('z');
SELECT * FROM z_counts;

-- Each row has 3 + 4 + 4 bytes.  Only the exact count includes unfinished inserts.
BEGIN;
INSERT INTO z SELECT g, 'abc' FROM generate_series(1, 100) g;
SELECT * FROM z_counts;
COMMIT;
SELECT * FROM z_counts;

-- An update in place leaves nothing dead.
BEGIN;
UPDATE z SET v = 'xyz';
SELECT * FROM z_counts;
DELETE FROM z WHERE id <= 10;
SELECT * FROM z_counts;
ROLLBACK;
SELECT * FROM z_counts;

-- The space of pruned rows is free, and all-visible pages are not read.
DELETE FROM z WHERE id > 50;
VACUUM z;
SELECT * FROM z_counts WHERE how = 'exact';
SELECT scanned_percent, approx_tuple_count, dead_tuple_count FROM pgstattuple_approx('z');
