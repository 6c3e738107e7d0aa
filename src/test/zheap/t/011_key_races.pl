# Copyright (c) 2026, the pgundo contributors

# Keys change while scans hold their entries, and while VACUUM removes them.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Races;
use Test::More;

my $node = start_race_node("autovacuum = off\nzheap_cleaner = off\nenable_seqscan = off\nenable_bitmapscan = off");
my $one = $node->background_psql('postgres');
my $two = $node->background_psql('postgres');

sub run { return $node->safe_psql('postgres', shift); }

# Row 2 has a stale entry, under 20, that nobody needs.
sub set_up
{
	my ($type, $persistence) = @_;

	run("DROP TABLE IF EXISTS t;
		CREATE ${\($persistence // '')} TABLE t (id int, k $type) USING zheap;
		CREATE INDEX ON t (k);
		INSERT INTO t VALUES (1, 10), (2, 20), (3, 30);
		UPDATE t SET k = 21 WHERE id = 2");
	return;
}

sub rows_are
{
	my ($expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(
		run("SELECT string_agg(id || ':' || k, ' ') FROM (SELECT * FROM t ORDER BY k) s;
			 SELECT string_agg(k::text, ' ') FROM (SELECT k FROM t ORDER BY k) s"),
		"$expected\n" . $expected =~ s/\d+://gr, $name);
}

for my $persistence ('', 'UNLOGGED')
{
	for my $columns ('k', '*')
	{
		my $cursor = "BEGIN; DECLARE c CURSOR FOR SELECT $columns FROM t ORDER BY k; MOVE 3 IN c";

		set_up('int', $persistence);
		$one->query_safe($cursor);
		run('UPDATE t SET k = 20 WHERE id = 2');
		$one->query_safe('MOVE ALL IN c; COMMIT');
		rows_are('1:10 2:20 3:30', "$persistence $columns: a scan does not mark an entry that is revived");

		set_up('int', $persistence);
		$_->query_safe($cursor) for $one, $two;
		$_->query_safe('MOVE ALL IN c; COMMIT') for $one, $two;
		rows_are('1:10 2:21 3:30', "$persistence $columns: a second scan does not mark the live entry");
		run('UPDATE t SET k = 20 WHERE id = 2');
		rows_are('1:10 2:20 3:30', "$persistence $columns: a revived entry loses its mark");
	}
}

set_up('int');
$one->query_safe('BEGIN; DECLARE c CURSOR FOR SELECT * FROM t ORDER BY k; MOVE 1 IN c');
run('VACUUM t');
is($one->query_safe('FETCH ALL FROM c; COMMIT'), "2|21\n3|30", 'a scan holds an entry that VACUUM removes');

set_up('int');
run("INSERT INTO t SELECT 0, 99 FROM generate_series(1, 50000);
	 INSERT INTO t VALUES (4, 99); UPDATE t SET k = 100 WHERE id = 4");
$one->query_safe('BEGIN; SET LOCAL enable_bitmapscan = on; SET LOCAL enable_indexscan = off;
	DECLARE c CURSOR FOR SELECT * FROM t WHERE k = 99; MOVE 1 IN c');
run('VACUUM (INDEX_CLEANUP ON) t');
is($one->query_safe("MOVE ALL IN c;\n\\echo :ROW_COUNT\nCOMMIT"), 49999, 'so does a bitmap');

set_up('int');
start($one, 'UPDATE t SET k = 20 WHERE id = 2', 'zheap-rekey-before-entry');
await('zheap-rekey-before-entry');
rows_are('1:10 2:21 3:30', 'a row has changed, and its index not yet');
run('VACUUM t');
resume('zheap-rekey-before-entry');
$one->query_safe('SELECT 1');
rows_are('1:10 2:20 3:30', 'VACUUM has left it the entry that it comes back to');

for my $end ('COMMIT', 'ROLLBACK')
{
	set_up('int');
	start($one, 'VACUUM t', 'zheap-sweep-after-index');
	await('zheap-sweep-after-index');
	run("BEGIN; UPDATE t SET k = 22 WHERE id = 2; $end; SELECT FROM t FOR UPDATE");
	resume('zheap-sweep-after-index');
	$one->query_safe('SELECT 1');
	run('SELECT pg_current_xact_id()');
	rows_are($end eq 'COMMIT' ? '1:10 2:22 3:30' : '1:10 2:21 3:30', "a key behind VACUUM's back, and $end");
}

set_up('numeric');
start($one, 'UPDATE t SET k = 25 WHERE id = 2', 'zheap-update-after-keys');
await('zheap-update-after-keys');
run('BEGIN; UPDATE t SET k = 25.0 WHERE id = 2; ROLLBACK');
resume('zheap-update-after-keys');
$one->query_safe('SELECT 1');
rows_are('1:10 2:25 3:30', 'an equal key is left by an update that aborts meanwhile');

# A transaction elsewhere holds back the horizon of REINDEX, but not that of VACUUM.
my $elsewhere = $node->background_psql('template1');
$elsewhere->query_safe('BEGIN; SELECT pg_current_xact_id()');
set_up('int');
run('VACUUM t; REINDEX TABLE t');
$elsewhere->quit;
run('SELECT pg_current_xact_id()');
rows_are('1:10 2:21 3:30', 'a rebuild gives a settled row no old key');

# A concurrent build is stopped by an open writer, which goes on to change the key.
set_up('int');
$one->query_safe('BEGIN; UPDATE t SET k = 22 WHERE id = 2');
start($two, 'REINDEX INDEX CONCURRENTLY t_k_idx');
await('virtualxid');
$one->query_safe('UPDATE t SET k = 23 WHERE id = 2; COMMIT');
$two->query_safe('SELECT 1');
rows_are('1:10 2:23 3:30', 'keys change during a concurrent rebuild');

$_->quit for $one, $two;
done_testing();
