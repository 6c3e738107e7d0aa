# Portions Copyright (c) 2026, the pgundo contributors

# Whatever befalls one index or one cleaner, the rest of the work gets done.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use CleanerTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time);
use UndoTest;

need_injection_points();

my $node = start_cleaned_node();
my $point = 'zheap-cleaner-after-index';
my $cleaners = "FROM pg_stat_activity WHERE backend_type = 'zheap cleaner'";

sub wait_until_visible
{
	my @tables = @_;

	wait_until($node, "bool_and(all_visible) FROM pg_visibility_map('$_')") for @tables;
	return;
}

work_for('CREATE TABLE t AS SELECT g id, g n FROM generate_series(1, 50000) g;
	ALTER TABLE t ADD PRIMARY KEY (id); CREATE INDEX t_n ON t (n)');

# The cleaner dies when it has done one index of two.
my %changes = (
	'dead entries by key' => 'DELETE FROM t WHERE id % 1000 = 1',
	'stale entries by key' => 'UPDATE t SET n = n + 1 WHERE id % 1000 = 2',
	'a pass' => 'UPDATE t SET n = n + 1 WHERE id % 10 = 3; DELETE FROM t WHERE id % 10 = 4');
for my $way (sort keys %changes)
{
	attach($node, $point, 'wait');
	sql($changes{$way});
	$node->wait_for_event('zheap cleaner', $point);
	crash($node);
	wait_until_visible('t');
	sql('INSERT INTO t SELECT m + g, g FROM generate_series(1, 100) g, (SELECT max(id) FROM t) s(m)');
	wait_for_cleaner($node);
	is_clean('t', "a crash amid $way loses nothing", 'id > 0', 'n > 0');
}

# The snapshot keeps the deleted leaves from being recycled for as long as this cleaner lives.
stop_cleaners();
work_for(
	sub {
		sql('CREATE TABLE queue AS SELECT generate_series(1, 20000) id;
			CREATE INDEX ON queue (id) WITH (fillfactor = 10)');
		reconfigure($node, 'zheap_cleaner', 'on');
	});
stop_cleaners();
sql('DELETE FROM queue WHERE id <= 400');
wait_for_discard($node);
my $reader = open_transaction($node);
my $work = work_for(
	sub {
		my %before = counters();

		reconfigure($node, 'zheap_cleaner', 'on');
		wait_until($node, "rounds >= $before{rounds} + 1 AND entries_removed_by_key > $before{entries_removed_by_key}
			AND (SELECT bool_and(wait_event = 'ZheapCleanerMain') $cleaners) FROM pg_stat_zheap_cleaner");
		stop_cleaners();
		$reader->quit;
		reconfigure($node, 'zheap_cleaner', 'on');
	});
is($work->{index_passes}, 0, 'leaves are deleted without a pass');
cmp_ok($work->{index_pages_recycled}, '>=', 9, 'and a later cleaner recycles them');

stop_cleaners();
sql("CREATE TABLE $_ (id int PRIMARY KEY); INSERT INTO $_ VALUES (1), (2); DELETE FROM $_ WHERE id = 1") for qw(a b);
wait_for_discard($node);
$node->restart;
attach($node, $point, 'wait');
reconfigure($node, 'zheap_cleaner', 'on');
$node->wait_for_event('zheap cleaner', $point);
detach($node, $point);
sql("SELECT pg_terminate_backend(pid) $cleaners AND wait_event = '$point'");
wait_until_visible(qw(a b));
pass('a survey that is cut short is made again');

# A round comes before the rollback, and no transaction after it.
wait_for_cleaner($node);
my $rounds = sql('SELECT rounds FROM pg_stat_zheap_cleaner');
owe_rollback($node, 'BEGIN; DELETE FROM a; ROLLBACK');
wait_until($node, "rounds > $rounds + 2 FROM pg_stat_zheap_cleaner");
detach($node, 'undo-before-revert');
wait_until_visible('a');
pass('a page is finished after a late rollback');

# Each cleaner's pass waits for a cursor's pin.
my @pinned = map { "pinned$_" } 1 .. 3;
sql('CREATE DATABASE other');
wait_for_cleaner($node);
stop_cleaners();
sql("CREATE TABLE $_ (id int PRIMARY KEY); INSERT INTO $_ VALUES (1), (2), (3); DELETE FROM $_ WHERE id = 3")
  for @pinned;
wait_for_discard($node);
$reader = open_transaction($node, 'SET enable_seqscan = off; SET enable_bitmapscan = off;'
	  . join '', map { "DECLARE $_ CURSOR FOR SELECT id FROM $_ ORDER BY id; FETCH 1 FROM $_;" } @pinned);
reconfigure($node, 'zheap_cleaner', 'on');
wait_until($node, "count(*) = 3 $cleaners AND wait_event = 'BufferPin'");
$node->safe_psql('other',
	'CREATE EXTENSION pg_visibility; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
ok($node->poll_query_until('other', "SELECT all_visible FROM pg_visibility_map('t')"),
	'idle cursors keep no other database waiting');
$reader->quit;

# Each attempt to truncate reads the whole tail.
work_for('CREATE TABLE busy AS SELECT generate_series(1, 20000) id');
my $user = $node->background_psql('postgres');
$user->query_safe('BEGIN; LOCK busy IN ACCESS SHARE MODE');
sql('DELETE FROM busy');
wait_for_discard($node);
my $start = time;
my %before = counters();
wait_until($node, "rounds >= $before{rounds} + 6 FROM pg_stat_zheap_cleaner");
cmp_ok(time - $start, '>', 2.5, 'the waits to truncate a table in use grow');
$user->quit;
wait_for_cleaner($node);
is(pages('busy'), 0, 'until it is free');

# The failing index comes first.
work_for(q{
CREATE FUNCTION fickle(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN id; END';
CREATE TABLE keyed AS SELECT generate_series(1, 40000) id;
CREATE INDEX ON keyed (fickle(id)); CREATE INDEX ON keyed (id);
CREATE OR REPLACE FUNCTION fickle(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RAISE $$no$$; END'});
$work = work_for('DELETE FROM keyed WHERE id <= 10');
is_deeply([ @$work{qw(errors entries_removed_by_key entries_removed_by_pass items_freed)} ],
	[ 1, 10, 10, 10 ], 'an expression that fails does not stop the next index');

my $path = sql("SELECT pg_relation_filepath('t_pkey')");
$node->stop;
overwrite($node, $path, 8192 * 100 + 4000, 'damage');
$node->start;
wait_until($node, 'rounds > 0 AND tables_waiting = 0 FROM pg_stat_zheap_cleaner');
%before = counters();
sql('DELETE FROM t WHERE n BETWEEN 1 AND 5000 AND id + 0 > 0');
wait_until($node, "errors > 0 AND entries_removed_by_pass > 4000 FROM pg_stat_zheap_cleaner");
pass('nor does a damaged index');
is(sql('SELECT items_freed FROM pg_stat_zheap_cleaner'), $before{items_freed}, 'but it frees nothing');
sql('REINDEX INDEX t_pkey');
wait_for_cleaner($node);
is_clean('t', 'until it is rebuilt', 'id > 0', 'n > 0');

done_testing();
