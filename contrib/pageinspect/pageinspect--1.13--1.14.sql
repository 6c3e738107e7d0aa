/* contrib/pageinspect/pageinspect--1.13--1.14.sql */

-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION pageinspect UPDATE TO '1.14'" to load this file. \quit

CREATE FUNCTION get_raw_undo_page(address bigint)
RETURNS bytea
AS 'MODULE_PATHNAME', 'get_raw_undo_page'
LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION zheap_page_meta(page bytea,
    OUT version integer,
    OUT sequence bigint,
    OUT last_slot integer,
    OUT holes integer,
    OUT free_bytes integer,
    OUT flags text[])
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'zheap_page_meta'
LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION zheap_page_slots(page bytea,
    OUT slot integer,
    OUT xid xid8,
    OUT address bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'zheap_page_slots'
LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION zheap_page_items(page bytea,
    OUT lp integer,
    OUT lp_off integer,
    OUT lp_flags integer,
    OUT lp_len integer,
    OUT slot integer,
    OUT natts integer,
    OUT flags text[],
    OUT bits text,
    OUT data bytea)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'zheap_page_items'
LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION undo_page_records(page bytea,
    OUT page_offset integer,
    OUT size integer,
    OUT xid xid8,
    OUT reltablespace oid,
    OUT reldatabase oid,
    OUT relfilenode oid,
    OUT blkno bigint,
    OUT record bytea)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'undo_page_records'
LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION zheap_undo_record(record bytea,
    OUT xid xid8,
    OUT top_xid xid,
    OUT cid cid,
    OUT sequence bigint,
    OUT depth bigint,
    OUT flags text[],
    OUT previous_xid xid8,
    OUT previous_address bigint,
    OUT skip_xid xid8,
    OUT skip_address bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'zheap_undo_record'
LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION zheap_undo_entries(record bytea,
    OUT lp integer,
    OUT kind text,
    OUT lock_mode text,
    OUT previous_slot integer,
    OUT new_tid tid,
    OUT data bytea)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'zheap_undo_entries'
LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION zheap_undo_chain(relation regclass, blkno bigint, slot integer,
    OUT address bigint,
    OUT record bytea)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'zheap_undo_chain'
LANGUAGE C STRICT PARALLEL RESTRICTED;

CREATE FUNCTION zheap_row_versions(relation regclass, row_tid tid,
    OUT status text,
    OUT kind text,
    OUT xid xid8,
    OUT address bigint,
    OUT cid cid,
    OUT attrs bytea[])
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'zheap_row_versions'
LANGUAGE C STRICT PARALLEL RESTRICTED;
