-- All in one transaction, whose undo cannot be discarded.
BEGIN;
CREATE TABLE z (id "char" PRIMARY KEY, v "char", w name) USING zheap;
INSERT INTO z VALUES ('a', 'x'), ('b', NULL), ('c', 'x'), ('d', 'x');
UPDATE z SET v = 'y' WHERE id = 'a';
UPDATE z SET v = NULL WHERE id = 'a';
SELECT id FROM z WHERE id = 'b' FOR NO KEY UPDATE;
UPDATE z SET id = 'e' WHERE id = 'c';
DELETE FROM z WHERE id = 'd';

SELECT version, last_slot, holes, flags,
       sequence = (SELECT max(r.sequence) FROM zheap_undo_chain('z', 0, 2) c,
                          zheap_undo_record(c.record) r) AS as_newest_record
  FROM zheap_page_meta(get_raw_page('z', 0));
SELECT slot, xid = pg_current_xact_id() AS ours, address IS NOT NULL AS has_undo
  FROM zheap_page_slots(get_raw_page('z', 0));
SELECT lp, lp_flags, lp_len, slot, natts, flags, bits, data
  FROM zheap_page_items(get_raw_page('z', 0));

SELECT r.depth, r.flags, r.xid = pg_current_xact_id() AS ours,
       e.lp, e.kind, e.lock_mode, e.previous_slot, e.new_tid
  FROM zheap_undo_chain('z', 0, 2) c, zheap_undo_record(c.record) r,
       zheap_undo_entries(c.record) e;

-- Each record of the chain is on the undo page that its address names.
SELECT bool_and(EXISTS (
         SELECT FROM undo_page_records(get_raw_undo_page(c.address)) p
          WHERE p.page_offset = c.address % current_setting('block_size')::int
            AND p.record = c.record AND p.relfilenode = pg_relation_filenode('z')))
  FROM zheap_undo_chain('z', 0, 2) c;

SAVEPOINT s;
UPDATE z SET v = 'z' WHERE id = 'a';
ROLLBACK TO s;
SELECT status, kind, attrs FROM zheap_row_versions('z', '(0,1)');
SELECT status, kind, attrs FROM zheap_row_versions('z', '(0,4)');
SELECT count(*) FROM zheap_row_versions('z', '(0,0)');
SELECT count(*) FROM zheap_row_versions('z', '(0,60000)');

CREATE TEMP TABLE images AS
  SELECT get_raw_page('z', 0) AS page, get_raw_undo_page(address) AS undo_page, record
    FROM zheap_undo_chain('z', 0, 2) LIMIT 1;
COMMIT;

CREATE TEMP TABLE frozen (v "char") USING zheap;
INSERT INTO frozen VALUES ('a');
SELECT * FROM zheap_row_versions('frozen', '(0,1)');

-- Damaged images are decoded or refused.  Both must happen, and nothing else.
CREATE FUNCTION pg_temp.survives(decoder text, image bytea) RETURNS bool
LANGUAGE plpgsql AS $$
DECLARE
  size int := length(image);
  refused int := 0;
  damaged bytea;
BEGIN
  FOR i IN 1..500 LOOP
    damaged := image;
    FOR j IN 0..i % 4 LOOP
      -- What matters lies near the two ends.
      damaged := set_byte(damaged, (random(-160, 160) + 3 * size) % size, random(0, 255));
    END LOOP;
    BEGIN
      EXECUTE format('SELECT count(d::text) FROM %I($1) d', decoder) USING damaged;
    EXCEPTION WHEN invalid_parameter_value OR data_corrupted THEN
      refused := refused + 1;
    END;
  END LOOP;
  RETURN refused BETWEEN 1 AND 499;
END $$;
SELECT setseed(0);
SELECT decoder, pg_temp.survives(decoder, image)
  FROM images, LATERAL (VALUES
    ('zheap_page_meta', page), ('zheap_page_slots', page), ('zheap_page_items', page),
    ('undo_page_records', undo_page),
    ('zheap_undo_record', record), ('zheap_undo_entries', record)) v(decoder, image);

-- A new page has nothing on it.
SELECT decode(repeat('00', current_setting('block_size')::int), 'hex') AS zeroes \gset
SELECT (SELECT count(*) FROM zheap_page_meta(:'zeroes')) AS meta,
       (SELECT count(*) FROM zheap_page_slots(:'zeroes')) AS slots,
       (SELECT count(*) FROM zheap_page_items(:'zeroes')) AS items,
       (SELECT count(*) FROM undo_page_records(:'zeroes')) AS records;

-- What is refused
\set VERBOSITY terse
SELECT heap_page_items(page) FROM images;
SELECT heap_page_item_attrs(page, 'z') FROM images;
SELECT zheap_page_items(get_raw_page('pg_class', 0));
SELECT zheap_page_items(get_raw_page('z_pkey', 1));
SELECT zheap_page_items(undo_page) FROM images;
SELECT zheap_page_items('short');
SELECT undo_page_records(page) FROM images;
SELECT zheap_undo_record('');
SELECT zheap_undo_entries(substr(record, 1, length(record) - 1)) FROM images;
SELECT get_raw_undo_page(0);
SELECT get_raw_undo_page(-1);
SELECT get_raw_undo_page(1::bigint << 50);
SELECT get_raw_undo_page(1::bigint << 63);
SELECT zheap_undo_chain('z', 0, 0);
SELECT zheap_undo_chain('z', 0, 64);
SELECT zheap_undo_chain('z', -1, 2);
SELECT zheap_row_versions('z', '(1,1)');
SELECT zheap_row_versions('pg_class', '(0,1)');
SET ROLE pg_monitor;
SELECT get_raw_undo_page(0);
SELECT zheap_row_versions('z', '(0,1)');
RESET ROLE;

DROP TABLE z;
