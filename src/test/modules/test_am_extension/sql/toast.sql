-- The chunks of a TOAST table without heap pages go to its method.
CREATE FUNCTION announcing_handler(internal) RETURNS table_am_handler AS 'test_am_extension' LANGUAGE c;
CREATE FUNCTION toasting_handler(internal) RETURNS table_am_handler AS 'test_am_extension' LANGUAGE c;
CREATE ACCESS METHOD announcing TYPE TABLE HANDLER announcing_handler;
CREATE ACCESS METHOD toasting TYPE TABLE HANDLER toasting_handler;

CREATE TABLE documents (body text STORAGE EXTERNAL) USING toasting;
INSERT INTO documents VALUES (repeat('x', current_setting('block_size')::int * 6 / 10));
SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 'documents';
DROP TABLE documents;
