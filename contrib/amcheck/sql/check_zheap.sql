CREATE TABLE ztest (id int PRIMARY KEY, v text, big text) USING zheap;
CREATE INDEX ztest_v ON ztest (v);
SELECT * FROM verify_zheap('ztest');

-- Sound tables give no report, whatever is in their undo.
BEGIN;
INSERT INTO ztest SELECT g, 'v' || g FROM generate_series(1, 1000) g;
UPDATE ztest SET big = repeat('compressed', 500) WHERE id = 1;
UPDATE ztest SET big = (SELECT string_agg(sha256(g::text::bytea)::text, '')
                          FROM generate_series(1, 200) g) WHERE id = 2;
DO $$
BEGIN
  FOR i IN 1..70 LOOP
    UPDATE ztest SET v = repeat('x', i % 3) WHERE id = 10 + i % 7;
    PERFORM FROM ztest WHERE id = 100 + i FOR SHARE;
  END LOOP;
END $$;
UPDATE ztest SET id = -id WHERE id % 50 = 0;
DELETE FROM ztest WHERE id % 9 = 0;
INSERT INTO ztest VALUES (3), (2000) ON CONFLICT (id) DO UPDATE SET v = 'conflict';
SELECT * FROM verify_zheap('ztest', check_toast => true);

-- Aborted rows may have columns that the table no longer has.
SAVEPOINT s;
ALTER TABLE ztest ADD COLUMN extra int;
INSERT INTO ztest VALUES (3000, 'v', NULL, 1);
UPDATE ztest SET extra = 1 WHERE id BETWEEN 500 AND 520;
ROLLBACK TO s;
SELECT * FROM verify_zheap('ztest', check_toast => true);

-- A rewrite keeps history in the shared chain.
CLUSTER ztest USING ztest_pkey;
SELECT * FROM verify_zheap('ztest', check_toast => true);
COMMIT;

ALTER TABLE ztest DROP COLUMN big;
VACUUM ztest;
SELECT * FROM verify_zheap('ztest', check_toast => true, skip => 'all-visible');
SELECT * FROM verify_zheap('ztest', startblock => 1, endblock => 1);
SELECT bt_index_check('ztest_pkey', heapallindexed => true);
UPDATE ztest SET v = v || 'w';
SELECT bt_index_parent_check('ztest_v', true, true);

CREATE TEMP TABLE ztemp USING zheap AS SELECT * FROM ztest;
CREATE UNLOGGED TABLE zunlogged USING zheap AS SELECT * FROM ztest;
BEGIN;
UPDATE ztemp SET v = 'temp';
UPDATE zunlogged SET v = 'unlogged';
SELECT * FROM verify_zheap('ztemp') UNION ALL SELECT * FROM verify_zheap('zunlogged');
ROLLBACK;

-- What is refused
SELECT * FROM verify_zheap(NULL);
SELECT * FROM verify_zheap('ztest', skip => NULL);
SELECT * FROM verify_zheap('ztest', skip => 'some');
SELECT * FROM verify_zheap('pg_class');
SELECT * FROM verify_zheap('ztest_pkey');
SELECT * FROM verify_heapam('ztest');
TRUNCATE ztest;
INSERT INTO ztest VALUES (1);
SELECT * FROM verify_zheap('ztest', startblock => -1);
SELECT * FROM verify_zheap('ztest', endblock => 1);
SELECT has_function_privilege('public', 'verify_zheap'::regproc, 'EXECUTE');

DROP TABLE ztest, ztemp, zunlogged;
