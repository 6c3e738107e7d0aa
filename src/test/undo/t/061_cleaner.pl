# Portions Copyright (c) 2026, the pgundo contributors

# The cleaner leaves VACUUM nothing to do, at a cost that follows the changes.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use CleanerTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_cleaned_node();

my @by_index = ('id > 0', 'n >= 0', 'id > 0 AND id % 2 = 0');
work_for(
	"CREATE TABLE t (id int, n int, note text);
	 INSERT INTO t SELECT g, g % 5000, 'note ' || g FROM generate_series(1, 60000) g;
	 ALTER TABLE t ADD PRIMARY KEY (id); CREATE INDEX t_n ON t (n) WITH (deduplicate_items = on);
	 CREATE INDEX t_even ON t (id) WHERE id % 2 = 0; CREATE INDEX t_upper ON t (upper(note));
	 CREATE INDEX ON t USING brin (id)");
is_clean('t', 'a table that was never vacuumed is all-visible', @by_index);

my $work = work_for('DELETE FROM t WHERE id BETWEEN 1001 AND 1100');
is_deeply(
	[ @$work{qw(entries_removed_by_key index_passes items_freed)} ],
	[ 350, 0, 100 ],
	'a few deleted rows are found by their keys');
cmp_ok($work->{pages_scanned}, '<', pages('t') / 4, 'and few pages are read');

$work = work_for('UPDATE t SET id = id + 100000 WHERE id BETWEEN 2001 AND 2010');
is($work->{items_freed}, 10, 'moved rows are cleaned');
$work = work_for("BEGIN; INSERT INTO t SELECT g, 1, 'aborted' FROM generate_series(200001, 200010) g; ROLLBACK");
is_deeply([ @$work{qw(entries_removed_by_key index_passes items_freed)} ], [ 35, 0, 10 ], 'so are aborted ones');

$node->psql('postgres', "INSERT INTO t VALUES (1, 1, 'duplicate')");
wait_for_cleaner($node);
$work = work_for('UPDATE t SET n = n + 1 WHERE id <= 20');
is_deeply([ @$work{qw(entries_removed_by_key rows_settled)} ], [ 20, 20 ], 'so are old keys');
is_clean('t', 'nothing is left', @by_index);
is(sql("SELECT n_dead_tup < 200 FROM pg_stat_user_tables WHERE relname = 't'"), 't', 'nor counted');

# The cursor has copied a leaf's entries, and has yet to return most of them.
my $removed = sql('SELECT entries_removed_by_key FROM pg_stat_zheap_cleaner');
stop_cleaners();
sql('DELETE FROM t WHERE id BETWEEN 10002 AND 10500');
wait_for_discard($node);
my $reader = open_transaction($node,
	'SET enable_seqscan = off; SET enable_bitmapscan = off;
	 DECLARE c CURSOR FOR SELECT id FROM t WHERE id BETWEEN 10001 AND 10500; FETCH 1 FROM c');
reconfigure($node, 'zheap_cleaner', 'on');
wait_until($node, "entries_removed_by_key > $removed FROM pg_stat_zheap_cleaner");
wait_until($node, "count(*) > 0 FROM pg_stat_activity WHERE wait_event IN ('ZheapCleanerMain', 'BufferPin')");
is($reader->query_safe('FETCH ALL FROM c'), '', 'an index-only scan returns no removed entry');
$reader->quit;
wait_for_cleaner($node);

# A split takes the cursor's row away, and leaves only dead entries on the leaf that it has pinned.
work_for('CREATE TABLE pinned AS SELECT g * 1000 id FROM generate_series(1, 100000) g;
	ALTER TABLE pinned ADD PRIMARY KEY (id)');
stop_cleaners();
sql('DELETE FROM pinned WHERE id <= 300000');
wait_for_discard($node);
$reader = open_transaction($node,
	'SET enable_seqscan = off; SET enable_bitmapscan = off;
	 DECLARE c CURSOR FOR SELECT id FROM pinned WHERE id <= 301000 ORDER BY id DESC; FETCH 1 FROM c');
sql('BEGIN; INSERT INTO pinned SELECT generate_series(300001, 300100); ROLLBACK');
wait_until($node, 'count(*) = 0 FROM pg_stat_progress_rollback');
$removed = sql('SELECT entries_removed_by_key FROM pg_stat_zheap_cleaner');
reconfigure($node, 'zheap_cleaner', 'on');
wait_until($node, "entries_removed_by_key > $removed FROM pg_stat_zheap_cleaner");
my $vacuum = $node->background_psql('postgres');
$vacuum->query_until(qr/started/, "\\echo started\nVACUUM (INDEX_CLEANUP on) pinned;\n");
wait_until($node, "count(*) > 0 FROM pg_stat_activity
	WHERE query LIKE 'VACUUM%' AND (wait_event = 'BufferPin' OR state = 'idle')");
is($reader->query_safe('FETCH ALL FROM c'), '', 'a pinned leaf is not deleted, so VACUUM waits for its scan');
$_->quit for $reader, $vacuum;

# The keys that these functions give for a dead row are not those that it had.
sql(q{
CREATE TABLE mood (state text) USING heap; INSERT INTO mood VALUES ('honest');
CREATE ROLE owner; GRANT ALL ON mood TO owner;
CREATE FUNCTION moody(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	CASE (SELECT state FROM public.mood)
		WHEN 'honest' THEN RETURN id;
		WHEN 'lying' THEN RETURN -id;
		ELSE RAISE 'run by %', current_user;
	END CASE;
END $$;
CREATE TABLE keyed AS SELECT generate_series(1, 40000) id; CREATE INDEX ON keyed (moody(id));
CREATE TABLE partial AS TABLE keyed; CREATE INDEX ON partial (id) WHERE moody(id) > 0;
ALTER TABLE keyed OWNER TO owner; ALTER TABLE partial OWNER TO owner});
wait_for_cleaner($node);
for my $case ([ keyed => 'lying', 1 ], [ partial => 'lying', 1 ], [ keyed => 'failing', 2 ])
{
	my ($table, $mood, $id) = @$case;

	$work = work_for("UPDATE mood SET state = '$mood'; DELETE FROM $table WHERE id = $id");
	is_deeply(
		[ @$work{qw(entries_removed_by_key entries_removed_by_pass items_freed)} ],
		[ 0, 1, 1 ],
		"$table: a $mood function leaves the entry to a pass");
}
ok($node->log_contains(qr/WARNING:  run by owner\n.*\n.*while cleaning table "public.keyed"/),
	"it runs as the table's owner");

work_for(
	"CREATE TABLE kinds AS SELECT g id, ARRAY[g] a, point(g, g) p FROM generate_series(1, 20000) g;
	 CREATE INDEX ON kinds (id); CREATE INDEX ON kinds USING hash (id); CREATE INDEX ON kinds USING gin (a);
	 CREATE INDEX ON kinds USING gist (p); CREATE INDEX ON kinds USING spgist (p)");
$work = work_for('DELETE FROM kinds WHERE id <= 300');
is($work->{items_freed}, 300, 'other kinds of index are cleaned');
sql("INSERT INTO kinds SELECT -g, '{0}', point(-1, -1) FROM generate_series(1, 300) g");
is( sql("SET enable_seqscan = off; SELECT count(*) FROM kinds WHERE a && '{1, 2, 300}' OR id IN (1, 300)
		OR p <@ box '(0, 0), (300, 300)'"),
	0, 'and lead to none of the rows that come in their place');

my $jobs = "INSERT INTO job SELECT g, 'new', repeat('x', 2500) FROM generate_series";
work_for(
	"CREATE TABLE job (id int PRIMARY KEY, state text, payload text STORAGE EXTERNAL);
	 CREATE INDEX ON job (id) WHERE state = 'new'; $jobs(1, 4000) g");
my $sizes = "SELECT pg_table_size(oid), pg_indexes_size(oid) + pg_indexes_size(reltoastrelid)
	FROM pg_class WHERE relname = 'job'";
my @start = split /\|/, sql($sizes);
for my $last (map { 1000 * $_ } 1 .. 12)
{
	work_for("UPDATE job SET state = 'run' WHERE id <= $last; DELETE FROM job WHERE id <= $last;
		$jobs($last + 3001, $last + 4000) g");
}
my @end = split /\|/, sql($sizes);
cmp_ok($end[0], '<', 1.4 * $start[0], "a queue's table stays small");
cmp_ok($end[1], '<', 1.7 * $start[1], 'and so do its indexes');

my $toast = sql("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'job'");
work_for(
	'CREATE TABLE plain AS SELECT generate_series(1, 50000) id;
	 CREATE TABLE kept WITH (vacuum_truncate = off) AS TABLE plain');
my $kept = pages('kept');
work_for('DELETE FROM job; DELETE FROM t WHERE id > 100; DELETE FROM plain WHERE id > 100; DELETE FROM kept');
is(pages($toast), 0, 'an empty TOAST table is truncated');
is(pages($_), 1, "so is the end of $_") for qw(t plain);
is(pages('kept'), $kept, 'but not against vacuum_truncate');

# Neither the notes nor the TIDs fit in memory.
reconfigure($node, 'autovacuum_work_mem', '64kB');
work_for('CREATE TABLE wide (id int PRIMARY KEY, pad text) WITH (fillfactor = 10);
	INSERT INTO wide SELECT g, repeat(md5(g::text), 10) FROM generate_series(1, 8000) g');
$work = work_for('DELETE FROM wide WHERE id % 2 = 1');
is($work->{items_freed}, 4000, 'a large change is cleaned in portions');
is_clean('wide', 'and wholly', 'id > 0');

is_deeply([ grep { !/run by owner/ } slurp_file($node->logfile) =~ /WARNING: .*/g ], [], 'nothing else has failed');

done_testing();
