/* contrib/amcheck/amcheck--1.5--1.6.sql */

-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "ALTER EXTENSION amcheck UPDATE TO '1.6'" to load this file. \quit

CREATE FUNCTION verify_zheap(relation regclass,
    on_error_stop boolean DEFAULT false,
    check_toast boolean DEFAULT false,
    skip text DEFAULT 'none',
    startblock bigint DEFAULT NULL,
    endblock bigint DEFAULT NULL,
    OUT blkno bigint,
    OUT offnum integer,
    OUT attnum integer,
    OUT msg text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'verify_zheap'
LANGUAGE C;

REVOKE ALL ON FUNCTION verify_zheap(regclass, boolean, boolean, text, bigint, bigint)
FROM PUBLIC;
