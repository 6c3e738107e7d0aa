/* src/test/modules/test_zheap/test_zheap--1.0.sql */

-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION test_zheap" to load this file. \quit

-- Each call is one round, and returns "ok" or an error's SQLSTATE and message.

CREATE FUNCTION fuzz_row(old_row anyelement, new_row anyelement, seed bigint)
RETURNS text STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION fuzz_delta(old_row anyelement, new_row anyelement, seed bigint)
RETURNS text STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION fuzz_page(page bytea, slot int, head bytea, seed bigint)
RETURNS text STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION fuzz_wal_record(start_lsn pg_lsn, seed bigint)
RETURNS text STRICT AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION fuzz_table(relation regclass, statement text, cursor_name text, seed bigint)
RETURNS text AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION call_heap(rel regclass, function text) RETURNS void
STRICT LANGUAGE C AS 'MODULE_PATHNAME';

CREATE FUNCTION count_former_rows() RETURNS trigger
LANGUAGE C AS 'MODULE_PATHNAME';

CREATE FUNCTION take_over_scans() RETURNS void
LANGUAGE C AS 'MODULE_PATHNAME';

CREATE TABLE extensions_own (n int);
