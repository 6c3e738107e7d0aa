-- The ways to ask for zheap, and its storage parameters.
CREATE TABLE by_using (a int) USING zheap WITH (transaction_slots = 8, fillfactor = 50);
CREATE TABLE by_engine (a int) WITH (storage_engine = 'zheap', fillfactor = 90);
CREATE TABLE by_engine_as WITH (storage_engine = 'zheap') AS SELECT 1 AS a;
SELECT relname, amname, reloptions, relfrozenxid
FROM pg_class JOIN pg_am ON pg_am.oid = relam WHERE relname LIKE 'by\_%' ORDER BY 1;

CREATE TABLE bad (a int) USING heap WITH (storage_engine = 'zheap');
CREATE TABLE bad (a int) WITH (storage_engine = 'nonesuch');
CREATE TABLE bad (a int) USING zheap WITH (transaction_slots = 0);
CREATE TABLE bad (a int) USING heap WITH (transaction_slots = 4);
CREATE TABLE bad (a int) USING zheap WITH (user_catalog_table = true);
ALTER TABLE by_engine SET (user_catalog_table = true);

-- A rewrite keeps the wraparound clock stopped; becoming heap starts it.
VACUUM FULL by_using;
SELECT relfrozenxid, relminmxid FROM pg_class WHERE relname = 'by_using';
ALTER TABLE by_using SET ACCESS METHOD heap;
SELECT reloptions, relfrozenxid <> 0 AS ticking FROM pg_class WHERE relname = 'by_using';
ALTER TABLE by_using SET ACCESS METHOD zheap, SET (transaction_slots = 2);
SELECT reloptions, relfrozenxid FROM pg_class WHERE relname = 'by_using';

-- The estimate of a heap table's size as zheap is within 5%.
CREATE TABLE sized USING heap AS
SELECT g, repeat('x', g % 100) AS t FROM generate_series(1, 30000) g;
SELECT pg_zheap_estimate_size('sized') AS estimate \gset
ALTER TABLE sized SET ACCESS METHOD zheap;
SELECT abs(:estimate / pg_relation_size('sized')::float8 - 1) < 0.05 AS close;
