-- ON CONFLICT over enough rows that it stops setting up an index scan for each.
CREATE TABLE t (id int PRIMARY KEY, name text, part int, v int DEFAULT 0);
CREATE UNIQUE INDEX ON t (lower(name) DESC, part) INCLUDE (id) NULLS NOT DISTINCT;
CREATE VIEW digest AS SELECT count(*), sum(hashtext(t::text)) FROM t;
INSERT INTO t SELECT g, 'Name ' || g, nullif(g % 50, 0) FROM generate_series(2, 4000, 2) g;

-- In order, against it, at random, and with new keys between the old
INSERT INTO t SELECT * FROM t ORDER BY id ON CONFLICT (id) DO UPDATE SET v = t.v + 1;
INSERT INTO t SELECT * FROM t ORDER BY id DESC ON CONFLICT (id) DO UPDATE SET v = t.v + t.id;
INSERT INTO t SELECT * FROM t ORDER BY md5(name) ON CONFLICT (id) DO UPDATE SET v = -t.v WHERE t.id % 3 = 0;
INSERT INTO t SELECT g, 'new ' || g FROM generate_series(1, 1500) g ON CONFLICT (id) DO UPDATE SET v = 7;
TABLE digest;

-- An expression, a descending column and nulls
INSERT INTO t SELECT -id, upper(name), part FROM t ORDER BY lower(name) DESC
ON CONFLICT (lower(name), part) DO UPDATE SET v = excluded.id;
INSERT INTO t SELECT -id, name, part + id % 2 FROM t ORDER BY id ON CONFLICT DO NOTHING;
TABLE digest;

-- Entries of rows that have been deleted, moved or rolled back
BEGIN;
DELETE FROM t WHERE id % 97 = 0;
UPDATE t SET name = name || '!' WHERE id % 89 = 0;
SAVEPOINT s;
INSERT INTO t SELECT g, 'never ' || g FROM generate_series(2001, 2999, 100) g;
ROLLBACK TO s;
INSERT INTO t SELECT g, 'again ' || g FROM generate_series(2, 4000, 2) g UNION SELECT 2101, 'at last' ORDER BY 1
ON CONFLICT (id) DO UPDATE SET v = t.v + 100;
COMMIT;
TABLE digest;

-- The statement meets its own changes
INSERT INTO t (id) SELECT least(g, 50) FROM generate_series(1, 51) g ON CONFLICT (id) DO UPDATE SET v = 0;	-- fails
INSERT INTO t SELECT g, 'freed ' || g FROM (SELECT generate_series(1, 60) UNION ALL SELECT 60) s(g)
ON CONFLICT (id) DO UPDATE SET id = t.id + 10000;
TABLE digest;
