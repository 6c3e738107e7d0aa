SET temp_file_compression = pglz;
SHOW temp_file_compression;
SET temp_file_compression = no;
SHOW temp_file_compression;
SET temp_file_compression = off;
SHOW temp_file_compression;

-- A method that the build lacks is refused with a list of those it has.
DO $$
DECLARE
  hint text;
BEGIN
  SET temp_file_compression = brotli;
EXCEPTION WHEN invalid_parameter_value THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RAISE NOTICE '%, %', SQLERRM, hint ~ '^Available values: none, pglz(, lz4)?(, zstd)?\.$';
END $$;

SET temp_file_compression_level = 23;

SELECT name, boot_val, context FROM pg_settings
WHERE name LIKE 'temp_file_compression%' ORDER BY name;
