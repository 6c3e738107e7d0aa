-- Partitions and inheritance with both methods.
CREATE TABLE t (id int, part int, v text, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2) USING heap;
CREATE TABLE t3 PARTITION OF t FOR VALUES IN (3);
CREATE TABLE t4 (v text, part int NOT NULL, id int NOT NULL);
ALTER TABLE t ATTACH PARTITION t4 FOR VALUES IN (4);
CREATE TABLE child (id int, part int, FOREIGN KEY (id, part) REFERENCES t ON UPDATE CASCADE);
INSERT INTO t VALUES (1, 1, 'one');
INSERT INTO child VALUES (1, 1);
CREATE TRIGGER late AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION tell();

-- A row that changes partition has system columns, whichever way it goes.
UPDATE t SET part = 2 RETURNING old, new, tableoid::regclass, xmin = pg_current_xact_id()::xid, xmax, cmin;
UPDATE t SET part = 3 RETURNING old, new, tableoid::regclass, xmin = pg_current_xact_id()::xid, xmax, cmin;
UPDATE t SET part = 1 RETURNING old.xmax = pg_current_xact_id()::xid, xmin = pg_current_xact_id()::xid;
MERGE INTO t USING (VALUES (1)) s (id) ON t.id = s.id
WHEN MATCHED THEN UPDATE SET part = 2 RETURNING t.*, t.xmin = pg_current_xact_id()::xid;
UPDATE t SET part = 4 RETURNING old, new, xmin = pg_current_xact_id()::xid;
UPDATE t SET part = 1 RETURNING old, new;
TABLE child;

DROP TRIGGER late ON t;
INSERT INTO t SELECT g, g % 4 + 1, 'new' FROM generate_series(2, 200) g;
INSERT INTO t SELECT g, g % 4 + 1, 'x' FROM generate_series(190, 210) g
ON CONFLICT (id, part) DO UPDATE SET v = t.v || excluded.v;
COPY t FROM stdin;
301	1	copied
302	2	copied
303	4	copied
\.
UPDATE t SET part = part % 4 + 1 WHERE id % 3 = 0;
SELECT tableoid::regclass, v, count(*), sum(id) FROM t GROUP BY 1, 2 ORDER BY 1, 2;

-- One partition, a page at a time, with some rows leaving it.
DROP TABLE child;
UPDATE t SET part = CASE WHEN id % 20 = 0 THEN 2 ELSE 1 END, v = 'bulk' WHERE part = 1;
SELECT tableoid::regclass, count(*), sum(id) FROM t WHERE v = 'bulk' GROUP BY 1 ORDER BY 1;

CREATE TABLE elder (id int, v int);
CREATE TABLE heap_heir (extra text) INHERITS (elder) USING heap;
CREATE TABLE heir (extra text) INHERITS (elder);
INSERT INTO elder VALUES (1, 0);
INSERT INTO heap_heir VALUES (2, 0, 'heap');
INSERT INTO heir VALUES (3, 0, 'heir');
UPDATE elder SET v = id RETURNING old, new;
SELECT tableoid::regclass, * FROM elder ORDER BY id FOR UPDATE;
DELETE FROM elder WHERE id > 1 RETURNING *;
