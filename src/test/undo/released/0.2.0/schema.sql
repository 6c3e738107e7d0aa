SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = zheap;
SELECT pg_catalog.binary_upgrade_set_next_pg_type_oid('16386'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_next_array_pg_type_oid('16385'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_next_heap_pg_class_oid('16384'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_next_heap_relfilenode('16395'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_next_toast_pg_class_oid('16388'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_next_toast_relfilenode('16398'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_toast_am('zheap');
SELECT pg_catalog.binary_upgrade_set_next_index_pg_class_oid('16389'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_next_index_relfilenode('16399'::pg_catalog.oid);
CREATE TABLE public.plain (
    id integer NOT NULL,
    n integer,
    note text,
    body text,
    added integer DEFAULT 42
)
WITH (transaction_slots='1');
SELECT pg_catalog.binary_upgrade_set_missing_value('public.plain'::pg_catalog.regclass,'added','{42}');
UPDATE pg_catalog.pg_class
SET relfrozenxid = '772', relminmxid = '1'
WHERE oid = 'public.plain'::pg_catalog.regclass;
UPDATE pg_catalog.pg_class
SET relfrozenxid = '772', relminmxid = '1'
WHERE oid = '16388';
ALTER TABLE ONLY public.plain ALTER COLUMN body SET STORAGE EXTERNAL;
SELECT pg_catalog.binary_upgrade_set_next_index_pg_class_oid('16390'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_next_index_relfilenode('16400'::pg_catalog.oid);
ALTER TABLE ONLY public.plain
    ADD CONSTRAINT plain_pkey PRIMARY KEY (id);
SELECT pg_catalog.binary_upgrade_set_next_index_pg_class_oid('16392'::pg_catalog.oid);
SELECT pg_catalog.binary_upgrade_set_next_index_relfilenode('16401'::pg_catalog.oid);
CREATE INDEX plain_n ON public.plain USING btree (n);
