-- Methods that register an extension.
CREATE FUNCTION tunable_handler(internal) RETURNS table_am_handler AS 'test_am_extension' LANGUAGE c;
CREATE FUNCTION alien_handler(internal) RETURNS table_am_handler AS 'test_am_extension' LANGUAGE c;
CREATE ACCESS METHOD tunable TYPE TABLE HANDLER tunable_handler;
CREATE ACCESS METHOD alien TYPE TABLE HANDLER alien_handler;

-- A method's parameters are checked beside heap's, and go with the method.
CREATE TABLE tuned (i int) USING heap WITH (volume = 3);
CREATE TABLE tuned (i int) USING tunable WITH (volume = 3, fillfactor = 50);
ALTER TABLE tuned SET (volume = 12);
ALTER TABLE tuned SET (fillfactor = 1);
SELECT reloptions FROM pg_class WHERE relname = 'tuned';
ALTER TABLE tuned SET ACCESS METHOD heap;
SELECT reloptions FROM pg_class WHERE relname = 'tuned';

-- Heap's functions, and heap tables, are kept from other pages.
CREATE TABLE strange (i int) USING alien;
INSERT INTO strange VALUES (1);
SELECT * FROM strange;
UPDATE pg_class SET relfilenode = pg_relation_filenode('strange') WHERE relname = 'tuned';
DROP TABLE strange;
