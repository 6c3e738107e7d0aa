-- What a release does to the tables whose files "capture" keeps.  It leaves
-- every state that a row or a page can be in without a rollback pending.
CREATE TABLE plain (id int PRIMARY KEY, n int, note text, body text) USING zheap
  WITH (transaction_slots = 1);
CREATE INDEX plain_n ON plain (n);
ALTER TABLE plain ALTER body SET STORAGE EXTERNAL;
INSERT INTO plain SELECT g, g % 7, repeat('n', g % 40) FROM generate_series(1, 500) g;
UPDATE plain SET body = repeat(id::text, 3000) WHERE id IN (3, 4);
VACUUM FULL plain;
INSERT INTO plain SELECT g, NULL, 'later' FROM generate_series(501, 600) g;
VACUUM FREEZE plain;
ALTER TABLE plain ADD added int DEFAULT 42;

-- The second takes the shared slot.
BEGIN; UPDATE plain SET note = reverse(note) WHERE id = 10; PREPARE TRANSACTION 'first';
UPDATE plain SET note = '' WHERE id % 50 = 39;
BEGIN; SELECT FROM plain WHERE id % 100 = 1 FOR SHARE; COMMIT;
COMMIT PREPARED 'first';

UPDATE plain SET n = -1 WHERE id % 60 = 0;
DELETE FROM plain WHERE id % 45 = 0;
BEGIN; UPDATE plain SET note = 'never'; INSERT INTO plain VALUES (0); ROLLBACK;
