# Portions Copyright (c) 2026, the pgundo contributors

# A conversion that fails at any stage leaves the old table, and nothing else.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use ConvertTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node('main', allows_streaming => 1, conf => 'wal_keep_size = 1GB');

sub sql { return $node->safe_psql('postgres', shift); }

sql('CREATE EXTENSION amcheck');
create_twins($node);
sql(twins('CREATE INDEX ON twin (n)'));
my $standby = start_standby('standby', $node);
my $round = 0;

sub pause_at
{
	my ($method, $point) = @_;
	my $session = pause_conversion($node, convert($method), 'convert-copying');

	sql('BEGIN;' . changes(++$round) . 'COMMIT');
	return $session if $point eq 'convert-copying';
	attach($node, $point, 'wait');
	resume($node, 'convert-copying');
	$node->wait_for_event('client backend', $point);
	return $session;
}

foreach my $methods ([qw(zheap heap)], [qw(heap zheap)])
{
	my ($from, $to) = @$methods;

	foreach my $point (map { "convert-$_" } qw(copying index-built patching before-lock before-commit))
	{
		my $session = pause_at($to, $point);

		sql("SELECT pg_cancel_backend(pid) FROM pg_stat_progress_convert_table");
		$session->query('SELECT');
		like($session->{stderr}, qr/canceling statement/, "to $to, canceled at $point");
		$session->quit;
		detach($node, $point);
		is(leftovers($node), '', 'nothing is left');

		$session = pause_at($to, $point);
		sql('CHECKPOINT') if $round % 4;
		crash($node);
		$session->{run}->finish;
		is(leftovers($node), '', 'nor after a crash there');
		is_sound($node, $from, $point);
	}

	sql(convert($to));
	crash($node);
	is_sound($node, $to, 'a crash after the commit');
}
misses_no_undo($node);
$node->wait_for_replay_catchup($standby);
is(leftovers($standby), '', 'nothing is left on the standby');

my $session = pause_at('heap', 'convert-index-built');
$node->backup('midway');
$node->wait_for_replay_catchup($standby);
$standby->promote;
is(leftovers($standby), '', 'nor on one that is promoted meanwhile');
is_sound($standby, 'zheap', 'promoted');

resume($node, 'convert-index-built');
$session->query_safe('SELECT');
$session->quit;
is_sound($node, 'heap', 'the primary has gone on');

my $restored = PostgreSQL::Test::Cluster->new('restored');
$restored->init_from_backup($node, 'midway');
$restored->start;
is(leftovers($restored), '', 'nothing is left in a backup from midway');
is_sound($restored, 'zheap', 'restored');

# Redo meets bytes for the twin, and then the record that drops it, with no checkpoint between.
$standby = start_standby('crashed', $node);
$session = pause_at('zheap', 'convert-index-built');
sql('CHECKPOINT');
$node->wait_for_replay_catchup($standby);
$standby->safe_psql('postgres', 'CHECKPOINT');
attach($node, 'convert-before-lock', 'wait');
resume($node, 'convert-index-built');
$node->wait_for_event('client backend', 'convert-before-lock');
sql("SELECT pg_logical_emit_message(false, 'flush', '', true)");
$node->wait_for_replay_catchup($standby);
$standby->promote;
crash($standby);
is(leftovers($standby), '', 'nothing comes back in a crash after a promotion');
unlike(slurp_file($standby->logfile), qr/invalid page/, 'nor is anything taken for damage');
resume($node, 'convert-before-lock');
$session->quit;

done_testing();
