-- Several B-tree entries for one TID.  Each function returns how many of them there then are.
CREATE FUNCTION add_sorted_entries(regclass, int, int, tid) RETURNS int AS 'test_am_extension' LANGUAGE c STRICT;
CREATE FUNCTION revive_entries(regclass, int, int, tid) RETURNS int AS 'test_am_extension' LANGUAGE c STRICT;
CREATE FUNCTION remove_entries(regclass, int, int, tid) RETURNS int AS 'test_am_extension' LANGUAGE c STRICT;

-- The rows' own entries make a posting list.  Heap returns a row for each entry.
CREATE TABLE keyed (key int, name text) USING heap WITH (autovacuum_enabled = off);
INSERT INTO keyed VALUES (0, 'one'), (0, 'two'), (0, 'three');
CREATE INDEX by_key ON keyed (key);
CREATE VIEW entries AS SELECT name, count(*) FROM keyed WHERE key >= 0 GROUP BY 1 ORDER BY 1;
SET enable_seqscan = off;
SET enable_bitmapscan = off;

SELECT add_sorted_entries('by_key', 1, 3000, '(0,1)'), add_sorted_entries('by_key', 1001, 2000, '(0,2)');
TABLE entries;

-- Whole leaves go, and so does a member of the posting list.
SELECT remove_entries('by_key', 0, 1500, '(0,2)'), remove_entries('by_key', 501, 2900, '(0,1)');
TABLE entries;

-- An entry that is there already is not added again.
SELECT revive_entries('by_key', 0, 1000, '(0,1)'), revive_entries('by_key', 0, 0, '(0,2)');
TABLE entries;
