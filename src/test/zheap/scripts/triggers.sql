-- Triggers see the versions of their own events.  Neither they nor a
-- publication make an update move its row.
-- in place: t chained
CREATE TABLE t (id int PRIMARY KEY, v int, note text);
INSERT INTO t VALUES (1, 0, 'one'), (2, 0, 'two');
CREATE PUBLICATION published FOR TABLE t;

CREATE FUNCTION tell_tables() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE '% to %', (SELECT array_agg(o ORDER BY id) FROM o), (SELECT array_agg(n ORDER BY id) FROM n);
	RETURN NULL;
END $$;
CREATE TRIGGER early BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER changed AFTER UPDATE ON t FOR EACH ROW WHEN (OLD.v <> NEW.v) EXECUTE FUNCTION tell();
CREATE TRIGGER tables AFTER UPDATE ON t REFERENCING OLD TABLE o NEW TABLE n EXECUTE FUNCTION tell_tables();
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT OR UPDATE OR DELETE ON t
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tell();

BEGIN;
INSERT INTO t VALUES (3, 0, 'three');
UPDATE t SET v = 1 WHERE id = 3;
UPDATE t SET note = 'same v' WHERE id = 3;
SAVEPOINT s;
UPDATE t SET v = -1 WHERE id = 3;
ROLLBACK TO s;
INSERT INTO t VALUES (3, 0) ON CONFLICT (id) DO UPDATE SET v = t.v + 1;
MERGE INTO t USING (VALUES (3)) s (id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = v + 1;
DELETE FROM t WHERE id = 3;
COMMIT;

-- Moves between updates in place, and values that are stored out of line.
CREATE TABLE moved (id int PRIMARY KEY, v int, big text);
CREATE FUNCTION tell_briefly() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE '% % % to % % %; ours: % %', OLD.id, OLD.v, hashtext(OLD.big), NEW.id, NEW.v, hashtext(NEW.big),
		OLD.xmin = pg_current_xact_id()::xid, NEW.xmin = pg_current_xact_id()::xid;
	RETURN NULL;
END $$;
INSERT INTO moved VALUES (1, 0, noise(1, 3000));
CREATE CONSTRAINT TRIGGER deferred AFTER UPDATE ON moved
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tell_briefly();
BEGIN;
UPDATE moved SET big = noise(2, 3000);
UPDATE moved SET id = 2;
UPDATE moved SET v = 1, big = 'small';
UPDATE moved SET id = 1, big = noise(3, 3000);
DELETE FROM moved;
COMMIT;

-- An AFTER trigger updates the row again before the next one fires.
CREATE TABLE chained (id int, v int);
INSERT INTO chained VALUES (1, 0);
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN UPDATE chained SET v = v + 1 WHERE pg_trigger_depth() < 3; RETURN coalesce(NEW, OLD); END $$;
CREATE TRIGGER a AFTER UPDATE ON chained FOR EACH ROW EXECUTE FUNCTION bump();
CREATE TRIGGER b AFTER UPDATE ON chained FOR EACH ROW EXECUTE FUNCTION tell();
UPDATE chained SET v = 10 RETURNING old, new;

-- A BEFORE trigger may not.
DROP TRIGGER a ON chained;
CREATE TRIGGER a BEFORE DELETE ON chained FOR EACH ROW EXECUTE FUNCTION bump();
DELETE FROM chained;	-- fails
TABLE chained;

CREATE TRIGGER z BEFORE UPDATE ON chained FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
UPDATE chained SET v = v;

-- COPY queues its events after it has stored a batch.
BEGIN;
COPY t FROM stdin;
5	0	five
6	0	six
\.
UPDATE t SET v = 1 WHERE id = 6;
COMMIT;
