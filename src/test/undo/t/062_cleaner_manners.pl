# Portions Copyright (c) 2026, the pgundo contributors

# The cleaner is in nobody's way, and takes up its work again however it was stopped.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

# No waiter may depend on the deadlock check to get rid of it.
my $node = start_node(
	'main',
	allows_streaming => 1,
	conf => "deadlock_timeout = 1h\nmax_worker_processes = 0\nwal_consistency_checking = 'zheap,btree'");
my $point = 'zheap-cleaner-after-indexes';
my $round = 0;

sub sql { my ($sql, $database) = @_; return $node->safe_psql($database // 'postgres', $sql); }

sub wait_until_visible
{
	my ($database, $table) = @_;

	$node->poll_query_until($database, "SELECT bool_and(all_visible) FROM pg_visibility_map('$table')")
	  or die "$table was not cleaned in $database";
	return;
}

# Stop a cleaner between its work on the indexes and that on the table.
sub catch_cleaner
{
	my ($database) = @_;

	wait_for_cleaner($node);
	attach($node, $point, 'wait');
	$round++;
	sql(twins("DELETE FROM twin WHERE id % 300 = $round"), $database);
	$node->wait_for_event('zheap cleaner', $point);
	detach($node, $point);
	return;
}

sql('CREATE EXTENSION pg_visibility', $_) for qw(postgres template1);
sql('CREATE EXTENSION amcheck');
create_twins($node, rows => 20000);
wait_for_cleaner($node);
my $standby = start_standby('standby', $node);

catch_cleaner();
is(sql("SELECT datname, query FROM pg_stat_activity WHERE wait_event = '$point'"),
	'postgres|cleaning public.zheap_twin', 'the cleaner shows what it does');
sql('ALTER TABLE zheap_twin ALTER n SET STATISTICS 10');
wait_until($node, 'interruptions = 1 FROM pg_stat_zheap_cleaner');
pass('it gives way to DDL');

# An injection point has few places for waiters, and one that is canceled keeps its own.
$node->restart;
catch_cleaner();
sql('VACUUM zheap_twin');
pass('and to VACUUM');

$node->restart;
catch_cleaner();
sql('BEGIN; LOCK zheap_twin NOWAIT; COMMIT');
pass('and to a request that does not wait');

catch_cleaner();
my $holder = open_transaction($node, 'LOCK zheap_twin IN ROW EXCLUSIVE MODE');
like(($node->psql('postgres', 'BEGIN; LOCK zheap_twin NOWAIT'))[2],
	qr/could not obtain lock/, 'which still fails if anyone else is in its way');
$holder->quit;
sql('VACUUM (SKIP_LOCKED) zheap_twin');
ok(!$node->log_contains('skipping vacuum'), 'SKIP_LOCKED skips nothing for it');
$node->restart;

catch_cleaner();
sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = '$point'");
wait_until_visible('postgres', 'zheap_twin');
pass('one that is terminated has a successor');

catch_cleaner();
crash($node);
wait_until_visible('postgres', 'zheap_twin');
sql(twins('INSERT INTO twin SELECT -g, g FROM generate_series(1, 500) g'));
twins_match($node, 'after a crash in mid-work, the table is cleaned unasked');
is(sql("SELECT count(*), bt_index_parent_check('zheap_twin_pkey', true) FROM verify_zheap('zheap_twin')"),
	'0|', 'and is sound');
wait_for_cleaner($node);
$node->wait_for_catchup($standby);
twins_match($standby, 'a standby has followed');
$standby->stop;

catch_cleaner();
ok($node->stop('smart', fail_ok => 1), 'it does not hold up a shutdown');
$node->start;

sql('CREATE ROLE owner LOGIN; CREATE DATABASE doomed OWNER owner');
create_twins($node, database => 'doomed');
catch_cleaner('doomed');
sql('CREATE DATABASE copied TEMPLATE doomed');
catch_cleaner('doomed');
sql('SET ROLE owner; DROP DATABASE doomed WITH (FORCE)');
wait_for_cleaner($node);
pass('nor the copying or dropping of its database');

# Each cleaner would stay for good, as a snapshot keeps its table unfinished.
my @databases = map { "db$_" } 1 .. 4;
my $table = 'CREATE TABLE t (id int PRIMARY KEY) USING zheap; INSERT INTO t VALUES (1)';
my @readers;
sql("CREATE DATABASE $_") for @databases;
for my $database (@databases[ 0 .. 2 ])
{
	push @readers, $node->background_psql($database);
	$readers[-1]->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	sql($table, $database);
}
sql($table, 'db4');
wait_until_visible('db4', 't');
pass('more databases than cleaners take turns');
$_->quit for @readers;
wait_for_cleaner($node);

reconfigure($node, 'zheap_cleaner', 'off');
wait_until($node, "count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'zheap cleaner'");
sql(q{SELECT format('CREATE TABLE t%s (id int) USING zheap; INSERT INTO t%1$s VALUES (1); DELETE FROM t%1$s', g)
	FROM generate_series(1, 1030) g \gexec}, 'db1');
wait_for_discard($node);
sql('INSERT INTO t VALUES (2)', 'db2');
is(sql("SELECT all_visible FROM pg_visibility_map('t')", 'db2'), 'f', 'it can be turned off');
is(sql('SELECT tables_waiting FROM pg_stat_zheap_cleaner'), 1024, 'the backlog fills up');
reconfigure($node, 'zheap_cleaner', 'on');
wait_until_visible('db2', 't');
pass('a table that it turned away is found later');

is(sql('SELECT errors FROM pg_stat_zheap_cleaner'), 0, 'nothing has failed');

done_testing();
