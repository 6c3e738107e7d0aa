-- Which statements hand over their rows in batches.
CREATE FUNCTION batching_handler(internal) RETURNS table_am_handler AS 'test_am_extension' LANGUAGE c;
CREATE ACCESS METHOD batching TYPE TABLE HANDLER batching_handler;

CREATE TABLE made USING batching AS SELECT generate_series(1, 6) i;
ALTER TABLE made ALTER i TYPE bigint;
SELECT count(*), sum(i) FROM made;

-- Index entries and AFTER triggers follow their rows.
CREATE TABLE loaded (id int PRIMARY KEY, parent int REFERENCES loaded) USING batching;
CREATE INDEX ON loaded (parent);
INSERT INTO loaded SELECT g, 1 + g % 3 FROM generate_series(1, 30) g;
SET enable_seqscan = off;
SELECT count(*), sum(id) FROM loaded WHERE id > 0;
SELECT count(*), sum(id) FROM loaded WHERE parent = 2;
INSERT INTO loaded SELECT g, g + 1 FROM generate_series(31, 60) g;

-- A duplicate is reported before a later row's error.
INSERT INTO loaded SELECT least(g, 115), 1 / (117 - g) FROM generate_series(101, 130) g;

-- No batches where something needs each row as it is made.
WITH new AS (INSERT INTO made SELECT generate_series(1, 30) RETURNING ctid)
  SELECT count(DISTINCT ctid) FROM new;
CREATE FUNCTION count_made() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN count(*) FROM made; END';
TRUNCATE made;
INSERT INTO made SELECT count_made() FROM generate_series(1, 30);
SELECT count(DISTINCT i), max(i) FROM made;
