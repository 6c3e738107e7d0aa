CREATE EXTENSION test_temp_compression;

-- Random operations.  Running them without compression checks the model.
DO $$
DECLARE
  m text;
  seed int;
  total bigint;
BEGIN
  FOR m IN SELECT method FROM temp_methods UNION ALL SELECT 'none' LOOP
    PERFORM set_config('temp_file_compression', m, true);
    total := 0;
    FOR seed IN 1 .. CASE m WHEN 'lz4' THEN 48 ELSE 12 END LOOP
      BEGIN
        total := total + buffile_model(seed, 2000);
      EXCEPTION WHEN OTHERS THEN
        RAISE 'method %, seed %: %', m, seed, SQLERRM;
      END;
    END LOOP;
    ASSERT total > 0;
  END LOOP;
END $$;

-- Damage a file at every position in turn.  Each time must be reported.
CREATE FUNCTION damage_is_reported(m text, backward bool, damage text)
RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
  pos int := 0;
BEGIN
  PERFORM set_config('temp_file_compression', m, true);
  LOOP
    BEGIN
      ASSERT NOT buffile_damage(backward, damage, pos),
        format('%s at %s went unnoticed with %s', damage, pos, m);
      RETURN pos > 0;
    EXCEPTION WHEN data_corrupted THEN
      ASSERT SQLERRM LIKE '%/victim.0z"%', SQLERRM;
    END;
    pos := pos + 1;
  END LOOP;
END $$;

-- A file that is written backward has a map.
SELECT damage, backward, bool_and(damage_is_reported(method, backward, damage))
FROM temp_methods,
  unnest('{flip,cut,wrong place,wrong file}'::text[]) damage,
  unnest('{f,t}'::bool[]) backward
GROUP BY 1, 2 ORDER BY 1, 2;
