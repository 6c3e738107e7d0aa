-- Constraints are checked against the right version, and exactly once.
-- in place: parent child heap_parents_child secured
CREATE TABLE parent (id int PRIMARY KEY, v int);
CREATE TABLE child (parent int REFERENCES parent INITIALLY DEFERRED, v int);
INSERT INTO parent VALUES (1, 0), (2, 0);
INSERT INTO child VALUES (1, 0);
UPDATE parent SET v = 1;

-- An update takes over the check of the version that it replaces.
BEGIN;
INSERT INTO child VALUES (9, 0);
UPDATE child SET v = 1;
COMMIT;	-- fails
BEGIN;
UPDATE child SET parent = 9;
SAVEPOINT s;
UPDATE child SET v = 1;
RELEASE s;
COMMIT;	-- fails
BEGIN;
INSERT INTO child VALUES (9, 0);
SAVEPOINT s;
UPDATE child SET parent = 2;
ROLLBACK TO s;
COMMIT;	-- fails
BEGIN;
INSERT INTO child VALUES (9, 0), (8, 0);
UPDATE child SET parent = 2 WHERE parent = 9;
DELETE FROM child WHERE parent = 8;
COMMIT;

-- Also from a row that was stored frozen.
BEGIN;
TRUNCATE child;
COPY child FROM stdin (FREEZE);
9	0
\.
UPDATE child SET v = 1;
COMMIT;	-- fails
SELECT * FROM child ORDER BY parent;

-- Actions cross between the methods in both directions.
CREATE TABLE heap_parent (id int PRIMARY KEY) USING heap;
CREATE TABLE heap_parents_child (parent int REFERENCES heap_parent ON UPDATE CASCADE ON DELETE SET NULL);
CREATE TABLE keyed (id int PRIMARY KEY);
CREATE TABLE heap_child (parent int REFERENCES keyed ON UPDATE CASCADE ON DELETE CASCADE) USING heap;
INSERT INTO heap_parent VALUES (1), (2);
INSERT INTO heap_parents_child VALUES (1), (2);
INSERT INTO keyed VALUES (1), (2);
INSERT INTO heap_child VALUES (1), (2);
UPDATE heap_parent SET id = id + 10;
UPDATE keyed SET id = id + 10;
DELETE FROM heap_parent WHERE id = 11;
DELETE FROM keyed WHERE id = 11;
SELECT * FROM heap_parents_child, heap_child ORDER BY 1;

-- A new constraint goes by the rows that stand.
CREATE TABLE late AS SELECT 9 AS parent;
BEGIN;
UPDATE late SET parent = 1;
ROLLBACK;
ALTER TABLE late ADD FOREIGN KEY (parent) REFERENCES parent;	-- fails
BEGIN;
UPDATE late SET parent = 1;
ALTER TABLE late ADD FOREIGN KEY (parent) REFERENCES parent, ADD CHECK (parent < 5);
COMMIT;

-- Deferred unique and exclusion checks follow a row through later updates.
CREATE TABLE deferring (id int UNIQUE INITIALLY DEFERRED, during int4range, v int,
	EXCLUDE USING gist (during WITH &&) INITIALLY DEFERRED);
INSERT INTO deferring VALUES (1, '[1,2)', 0), (2, '[2,3)', 0);
UPDATE deferring SET id = 3 - id;
BEGIN;
INSERT INTO deferring VALUES (1, '[5,6)', 0);
UPDATE deferring SET v = 1;
COMMIT;	-- fails
BEGIN;
INSERT INTO deferring VALUES (3, '[1,2)', 0);
UPDATE deferring SET v = 1 WHERE id = 3;
COMMIT;	-- fails
BEGIN;
INSERT INTO deferring VALUES (1, '[5,6)', 7);
UPDATE deferring SET id = 3 WHERE v = 7;
COMMIT;
SELECT * FROM deferring ORDER BY id;

-- Row security and generated columns.
CREATE TABLE secured (id int PRIMARY KEY, v int,
	stored int GENERATED ALWAYS AS (v * 2) STORED, virtual int GENERATED ALWAYS AS (v * 3));
INSERT INTO secured SELECT g, g FROM generate_series(1, 30) g;
ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
CREATE POLICY small ON secured USING (v < 20);
SET ROLE pg_write_all_data;
UPDATE secured SET v = 1;
RESET ROLE;
GRANT SELECT ON secured TO pg_write_all_data;
SET ROLE pg_write_all_data;
UPDATE secured SET v = 2 WHERE id = 1 RETURNING old, new;
UPDATE secured SET v = 20 WHERE id = 1;	-- fails
INSERT INTO secured VALUES (25, 0) ON CONFLICT (id) DO UPDATE SET v = 0;	-- fails
RESET ROLE;
UPDATE secured SET v = v + 1;
SELECT sum(v), sum(stored), sum(virtual) FROM secured;

-- A run of children with one parent is checked once, unless the parent may have gone meanwhile.
CREATE TABLE run_parent (id int, name text, PRIMARY KEY (id, name), UNIQUE (id));
CREATE TABLE run_child (n int, id int REFERENCES run_parent (id) DEFERRABLE, name text,
	FOREIGN KEY (id, name) REFERENCES run_parent);
INSERT INTO run_parent VALUES (1, 'a'), (2, repeat('long', 50));
INSERT INTO run_child VALUES (1, 1, 'a'), (2, 1, 'a'), (3, 2, repeat('long', 50)), (4, 2, repeat('long', 50));
INSERT INTO run_child VALUES (5, 1, 'a'), (6, 1, 'b');	-- fails
INSERT INTO run_child VALUES (5, 2, repeat('long', 50)), (6, 2, repeat('long', 51));	-- fails
TRUNCATE run_child;
CREATE FUNCTION drop_parent() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	SET LOCAL session_replication_role = replica;
	DELETE FROM run_parent WHERE id = NEW.id;
	RESET session_replication_role;
	RETURN NULL;
END $$;
CREATE TRIGGER zz AFTER INSERT ON run_child FOR EACH ROW WHEN (NEW.n = 2) EXECUTE FUNCTION drop_parent();
INSERT INTO run_child VALUES (1, 1, 'a'), (2, 1, 'a'), (3, 1, 'a');	-- fails
