-- A TID bitmap with more offsets on a page than heap has.
CREATE FUNCTION combine(a tid[], b tid[], intersection bool, bytes int, OUT block int, OUT item int)
  RETURNS SETOF record AS 'test_am_extension', 'combine_bitmaps' LANGUAGE c STRICT;
CREATE FUNCTION every(step int) RETURNS tid[] LANGUAGE sql RETURN
  ARRAY(SELECT format('(%s,%s)', b, i)::tid
        FROM generate_series(step, 1000, step) i, generate_series(1, 40) b ORDER BY i DESC);

-- With room, it is exact and in order.
SELECT intersection, count(*),
       array_agg(format('(%s,%s)', block, item)::tid ORDER BY ordinality) =
         ARRAY(SELECT t FROM unnest(every(7) || every(11)) t GROUP BY t
               HAVING count(*) > intersection::int ORDER BY t) AS as_sql
FROM (VALUES (false), (true)) v(intersection),
     combine(every(7), every(11), intersection, 1000000) WITH ORDINALITY
GROUP BY 1 ORDER BY 1;

-- Without, a lossy block comes once, and nothing is lost.
CREATE TABLE cramped AS SELECT * FROM combine(every(7), every(11), true, 4000);
SELECT count(*) > 0 AS some_lossy FROM cramped WHERE item IS NULL;
SELECT block FROM cramped GROUP BY 1 HAVING bool_or(item IS NULL) AND count(*) > 1;
SELECT t AS lost FROM unnest(every(77)) t
WHERE NOT EXISTS (SELECT FROM cramped
                  WHERE block = (t::text::point)[0] AND coalesce(item = (t::text::point)[1], true));

SELECT * FROM combine('{"(1,65535)"}', '{}', false, 4000);
