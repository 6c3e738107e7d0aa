-- Functions that no plan names, and that look at the table in mid-statement.

CREATE TABLE seen (a int, nrows bigint, total bigint) USING heap;
CREATE FUNCTION look(a int) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO seen SELECT look.a, count(*), sum(t.a + length(note)) FROM t;
	RETURN true;
END $$;

-- It looks only now and then, and first when a batch is well under way.
CREATE DOMAIN watched AS int CHECK (VALUE % 150 <> 100 OR look(VALUE));
CREATE TABLE t (a watched, note text DEFAULT '');
INSERT INTO t SELECT generate_series(1, 500);
UPDATE t SET a = a + 1;
BEGIN;
DELETE FROM t WHERE pg_input_is_valid(a::text, 'watched');
SELECT * FROM seen;
ROLLBACK;
UPDATE t SET a = (a + 1)::text::watched, note = repeat('grows', 4);
SELECT * FROM seen;

-- Rows that were put off belong to the statement, not to a subtransaction in it.
CREATE FUNCTION stumble() RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	BEGIN
		PERFORM look(0), 1 / 0;
	EXCEPTION WHEN division_by_zero THEN
	END;
	RETURN true;
END $$;
CREATE DOMAIN stumbling AS int CHECK (VALUE <> 50 OR stumble());
INSERT INTO t SELECT g::stumbling::int FROM generate_series(1, 90) g;
UPDATE t SET note = a::int::stumbling;
SELECT count(*), sum(a), sum(length(note)) FROM t;

DROP TABLE t;
TRUNCATE seen;
CREATE TABLE t AS SELECT g::watched AS a, ''::text AS note FROM generate_series(1, 300) g;
SELECT * FROM seen;
