# Portions Copyright (c) 2026, the pgundo contributors

# The views that show undo, and who may see what in them.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node('main');
$node->safe_psql('postgres',
	'CREATE ROLE anyone; CREATE ROLE monitor IN ROLE pg_monitor');
create_twins($node);
wait_for_discard($node);

sub query_is
{
	my ($sql, $expected, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($node->safe_psql('postgres', $sql), $expected, $name);
}

query_is(
	q(SELECT disk_bytes, written_bytes > 0, discarded_bytes > 0, holder_type,
		(SELECT count(*) FROM pg_stat_undo_logs) FROM pg_stat_undo),
	'0|t|t||0', 'nothing is left, and nothing holds it');

my $writer = open_transaction($node, 'UPDATE zheap_twin SET n = 0');
my ($pid, $xid) = split /\|/,
  $writer->query_safe('SELECT pg_backend_pid(), pg_current_xact_id()');
my $holder = q(SELECT segments, disk_bytes, holder_type, holder_pid, holder_xid,
	held_since IS NOT NULL FROM pg_stat_undo);
query_is("SET ROLE monitor; $holder",
	"1|1048576|process|$pid|$xid|t", 'a writer holds undo');
query_is("SET ROLE anyone; $holder",
	"1|1048576|process|$pid|$xid|f", 'since when is not for everyone');
query_is(
	q(SELECT persistence, state, pid, disk_bytes = (pg_stat_file(path)).size
		FROM pg_stat_undo_logs),
	"permanent|active|$pid|t", 'its segment');

$writer->query_safe("PREPARE TRANSACTION 'p'");
$writer->quit;
query_is(
	'SELECT holder_type, holder_name, holder_pid FROM pg_stat_undo',
	'prepared transaction|p|',
	'a prepared transaction holds undo');

attach($node, 'undo-before-revert', 'error');
$node->safe_psql('postgres', "ROLLBACK PREPARED 'p'");
wait_until($node, 'failures > 0 FROM pg_stat_progress_rollback');
my $progress = q(SELECT xid, datname, bytes_done, bytes_left > 0, last_error
	FROM pg_stat_progress_rollback);
query_is(
	"SET ROLE monitor; $progress",
	"$xid|postgres|0|t|error triggered for injection point undo-before-revert",
	'a pending rollback');
query_is("SET ROLE anyone; $progress",
	"$xid|postgres|||", 'its details are not for everyone');
query_is('SELECT holder_type, holder_xid, horizon FROM pg_stat_undo',
	"rollback|$xid|$xid", 'it holds the horizon');

detach($node, 'undo-before-revert');
wait_for_discard($node);
query_is($progress, '', 'a finished rollback is not shown');
query_is("SELECT horizon > '$xid' FROM pg_stat_undo",
	't', 'and the horizon has passed it');

# With a command between rows, each has an undo record of its own, and so a hit on an undo page.
$node->safe_psql('postgres',
	q(CREATE FUNCTION command() RETURNS void LANGUAGE plpgsql AS 'BEGIN PERFORM 1; END'));
my $hits = q(SELECT pg_stat_force_next_flush() \gset
SELECT sum(hits) FROM pg_stat_get_backend_io(pg_backend_pid()););
my $session = $node->background_psql('postgres');
my $before = $session->query_safe($hits);
my ($explained) = $session->query_safe(
	'EXPLAIN (ANALYZE, BUFFERS) UPDATE zheap_twin SET n = 1 RETURNING command()') =~
  /shared hit=(\d+)/;
cmp_ok($session->query_safe($hits) - $before,
	'>=', $explained, 'pg_stat_io counts the hits that EXPLAIN does');
cmp_ok(
	$session->query_safe(
		"SELECT hits FROM pg_stat_get_backend_io(pg_backend_pid()) WHERE object = 'undo'"),
	'>', 2900,
	'and those on undo as such');
$session->quit;

done_testing();
