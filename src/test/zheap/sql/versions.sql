-- Updates in place, and the versions that undo keeps.
SET default_table_access_method = zheap;

CREATE TABLE narrow (id int, name int, n float8, b bool);
INSERT INTO narrow SELECT g, g % 7, 0, true FROM generate_series(1, 3360) g;
CREATE INDEX ON narrow (id);
CREATE INDEX ON narrow (name);
SELECT pg_relation_size('narrow') / 8192 AS pages;
UPDATE narrow SET n = n + 1;
SELECT pg_relation_size('narrow') / 8192 AS pages, sum(n), max(ctid) FROM narrow;

-- Bitmaps stay exact for offsets that heap never has.
SET enable_seqscan = off;
SET enable_indexscan = off;
SELECT ctid, id FROM narrow WHERE (id BETWEEN 290 AND 293 OR id = 336) AND name < 7 ORDER BY id;
RESET enable_seqscan;
RESET enable_indexscan;

-- A cursor sees past many changes of its own transaction, and savepoints nest.
BEGIN;
UPDATE narrow SET n = 2 WHERE id = 2;
DECLARE early CURSOR FOR SELECT id, n FROM narrow WHERE id <= 3 ORDER BY id;
DO $$ BEGIN FOR i IN 1..500 LOOP UPDATE narrow SET n = n + 1 WHERE id = 1; END LOOP; END $$;
SAVEPOINT s;
DELETE FROM narrow WHERE id = 3;
UPDATE narrow SET n = -1 WHERE id <= 2;
ROLLBACK TO s;
UPDATE narrow SET n = n * 10 WHERE id = 2;
FETCH ALL early;
SELECT id, n, xmin = pg_current_xact_id()::xid AS ours FROM narrow WHERE id <= 3 ORDER BY id;
ROLLBACK;
SELECT id, n FROM narrow WHERE id <= 3 ORDER BY id;

-- The longest row that heap takes, changed so that its undo spans two pages.
CREATE TABLE giant (t text STORAGE PLAIN);
INSERT INTO giant VALUES (repeat('a', 8132));
INSERT INTO giant VALUES (repeat('a', 8133));
BEGIN;
UPDATE giant SET t = repeat('b', 8132);
DECLARE early CURSOR FOR SELECT t = repeat('b', 8132) AS was_b FROM giant;
UPDATE giant SET t = 'c' RETURNING ctid;
FETCH early;
ROLLBACK;
SELECT ctid, t = repeat('a', 8132) AS is_a FROM giant;

-- A temporary table's own backend rolls it back.
CREATE TEMP TABLE scratch AS SELECT g AS id FROM generate_series(1, 1000) g;
BEGIN;
UPDATE scratch SET id = 0;
INSERT INTO scratch VALUES (-1);
ROLLBACK;
SELECT count(*), sum(id) FROM scratch;
BEGIN;
DELETE FROM scratch WHERE id > 500;
SAVEPOINT s;
DELETE FROM scratch;
ROLLBACK TO s;
COMMIT;
SELECT count(*), sum(id) FROM scratch;

-- Deferred triggers get the versions of their own events.
CREATE TABLE watched (id int, v text);
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE NOTICE '%: % to %', TG_OP, OLD.v, NEW.v; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER tell AFTER INSERT OR UPDATE OR DELETE ON watched
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tell();
BEGIN;
INSERT INTO watched VALUES (1, 'one');
UPDATE watched SET v = 'two';
UPDATE watched SET v = 'three';
DELETE FROM watched;
COMMIT;

-- A function that reads the table sees each row before it, so nothing is put off.
CREATE TABLE counted (n bigint);
CREATE FUNCTION so_far() RETURNS bigint LANGUAGE plpgsql AS
$$ BEGIN RETURN (SELECT count(*) FROM counted); END $$;
INSERT INTO counted SELECT so_far() FROM generate_series(1, 50);
SELECT count(DISTINCT n), max(n) FROM counted;
