/* src/test/modules/test_temp_compression/test_temp_compression--1.0.sql */

-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION test_temp_compression" to load this file. \quit

CREATE FUNCTION buffile_model(seed int, steps int) RETURNS int
STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION buffile_damage(backward bool, damage text, pos int) RETURNS bool
STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION limit_file_size(bytes int) RETURNS void
STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION cancel_at_close(files_to_spare int) RETURNS void
STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

-- The methods that this build has.
CREATE VIEW temp_methods AS
SELECT method FROM pg_settings, unnest(enumvals) method
WHERE name = 'temp_file_compression' AND method <> 'none';
