CREATE TABLE wide WITH (parallel_workers = 2) AS
SELECT id, repeat(id::text, 30) AS body FROM generate_series(1, 10000) id;
ANALYZE wide;

CREATE FUNCTION plan(options text, query text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  line text;
  result text := '';
BEGIN
  FOR line IN EXECUTE format('EXPLAIN (ANALYZE, %s) %s', options, query) LOOP
    result := result || line || E'\n';
  END LOOP;
  RETURN result;
END $$;

CREATE FUNCTION spills(query text)
RETURNS TABLE (node text, method text, shrunk bool) LANGUAGE sql AS $$
  SELECT n->>'Node Type', n->>'Temp Compression',
    (n->'Temp Stored Size')::int BETWEEN 1 AND (n->'Temp Logical Size')::int / 2
  FROM jsonb_path_query(plan('FORMAT JSON', query)::jsonb,
    'strict $.** ? (exists (@."Temp Compression") && exists (@."Node Type"))') n
$$;

SET work_mem = '64kB';
SET max_parallel_workers_per_gather = 0;
SET enable_mergejoin = off;
SET temp_file_compression = pglz;

-- The nodes that spill have the figures; their parents do not.
SELECT * FROM spills('SELECT count(*) FROM (SELECT * FROM wide ORDER BY body OFFSET 0)');
SELECT * FROM spills('SELECT * FROM wide a JOIN wide b USING (id)');
SELECT * FROM spills('SELECT body, count(*) OVER () FROM wide');
SELECT * FROM spills('WITH c AS MATERIALIZED (TABLE wide) TABLE c');
SELECT * FROM spills('SELECT * FROM unnest(array_fill(repeat(''x'', 99), ''{9999}''))');
SET enable_sort = off;
SELECT * FROM spills('SELECT DISTINCT body FROM wide');
RESET enable_sort;
SELECT * FROM spills('SELECT * FROM wide');

-- The logical size is the one that the node itself reports.
SELECT p->'Temp Logical Size' = p->'Sort Space Used' AS same
FROM jsonb_path_query(plan('FORMAT JSON', 'TABLE wide ORDER BY body')::jsonb, '$[0].Plan') p;

-- An error in another query that is being explained takes nothing from a node.
CREATE FUNCTION spill_and_fail() RETURNS SETOF wide LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY TABLE wide;
  BEGIN
    PERFORM plan('BUFFERS', 'SELECT 1 / (id - id) FROM wide');
  EXCEPTION WHEN division_by_zero THEN
  END;
END $$;
SELECT (p->'Temp Logical Size')::int > 1000 AS all_counted
FROM jsonb_path_query(plan('FORMAT JSON', 'SELECT * FROM spill_and_fail()')::jsonb, '$[0].Plan') p;

-- Every format.
SELECT regexp_replace(trim(line), '\d+', 'N', 'g') AS line
FROM unnest('{text,json,xml,yaml}'::text[]) f,
  string_to_table(plan('FORMAT ' || f, 'TABLE wide ORDER BY body'), E'\n') line
WHERE line ~ 'Temp.(Compression|Logical|Stored)';
SELECT plan('BUFFERS OFF', 'TABLE wide ORDER BY body') ~ 'Temp Compression' AS shown;

-- If workers do all the work, a node's figures are the sum of theirs.
SET max_parallel_workers_per_gather = 2;
SET parallel_leader_participation = off;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SELECT * FROM spills('SELECT * FROM wide a JOIN wide b USING (id)');
SELECT (n->'Temp Logical Size')::int =
  (SELECT sum(w::int) FROM jsonb_path_query(n, '$.Workers[*]."Temp Logical Size"') w) AS adds_up
FROM jsonb_path_query(plan('FORMAT JSON, VERBOSE', 'TABLE wide ORDER BY body')::jsonb,
  'strict $.** ? (@."Node Type" == "Sort")') n;

SET temp_file_compression = none;
SELECT * FROM spills('TABLE wide ORDER BY body');
