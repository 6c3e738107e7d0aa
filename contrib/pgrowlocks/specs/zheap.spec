# pgrowlocks on zheap, beside a heap table that gets the same commands

setup
{
	CREATE TABLE h (k int PRIMARY KEY, v int) USING heap;
	CREATE TABLE z (k int PRIMARY KEY, v int) USING zheap;
	INSERT INTO h SELECT g, 0 FROM generate_series(1, 8) g;
	INSERT INTO z SELECT g, 0 FROM generate_series(1, 8) g;

	CREATE PROCEDURE on_both(command text) LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE format(command, 'h');
		EXECUTE format(command, 'z');
	END $$;
}

teardown
{
	DROP TABLE h, z;
	DROP PROCEDURE on_both;
}

session s1
setup { BEGIN; }
step s1_lock
{
	CALL on_both('SELECT FROM %I WHERE k = 1 FOR KEY SHARE');
	CALL on_both('SELECT FROM %I WHERE k = 2 FOR SHARE');
	CALL on_both('SELECT FROM %I WHERE k = 3 FOR NO KEY UPDATE');
	CALL on_both('SELECT FROM %I WHERE k = 4 FOR UPDATE');
}
step s1_write
{
	CALL on_both('UPDATE %I SET v = 1 WHERE k IN (3, 5)');
	CALL on_both('UPDATE %I SET k = 60 WHERE k = 6');
	CALL on_both('DELETE FROM %I WHERE k = 7');
	CALL on_both('INSERT INTO %I VALUES (9, 0)');
}
step s1_commit { COMMIT; }
step s1_abort { ROLLBACK; }

session s2
setup { BEGIN; }
step s2_share { CALL on_both('SELECT FROM %I WHERE k IN (2, 5) FOR KEY SHARE'); }
step s2_commit { COMMIT; }

session s3
step look
{
	SELECT locked_row, z.multi, z.modes,
		z.locker IS NOT DISTINCT FROM CASE WHEN NOT h.multi THEN h.locker END AND
		(z.multi, z.xids::text, z.modes, z.pids) = (h.multi, h.xids::text, h.modes, h.pids) AS as_heap
	FROM pgrowlocks('z') z FULL JOIN pgrowlocks('h') h USING (locked_row)
	ORDER BY locked_row;
}

permutation s1_lock look s1_write s2_share look s1_commit s2_commit look
permutation s1_lock s1_write s1_abort look s2_commit
