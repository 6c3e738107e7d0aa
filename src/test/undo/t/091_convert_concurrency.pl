# Portions Copyright (c) 2026, the pgundo contributors

# A table is converted while others use it.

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

my $node = start_node('main', allows_streaming => 1, conf => "hot_standby_feedback = on\nlog_statement = none");

sub sql { return $node->safe_psql('postgres', shift); }

sub wait_for_phase
{
	wait_until($node, "phase = '$_[0]' FROM pg_stat_progress_convert_table");
	return;
}

sub finish
{
	my ($session) = @_;

	$session->query_safe('SELECT');
	$session->quit;
	return;
}

sql('CREATE EXTENSION amcheck');
create_twins($node);
sql(twins('CREATE INDEX ON twin (n); CREATE UNIQUE INDEX ON twin ((id + 0))'));
my $standby = start_standby('standby', $node);
my $round = 0;

foreach my $method (qw(heap zheap))
{
	# Changes at each stage, by transactions that end then or only at the next.
	my $writer = open_transaction($node, changes(++$round));
	attach($node, 'convert-copying', 'wait');
	my $converter = start_conversion($node, convert($method));
	wait_for_phase('waiting for writers');
	$node->wait_for_event('client backend', 'virtualxid');
	is(sql('SELECT count(*) FROM pg_replication_slots'), 0, 'no WAL is kept for a writer that takes long');
	$writer->query_safe('COMMIT; BEGIN');

	my @points = qw(convert-copying convert-index-built convert-patching convert-before-lock);
	while (my $point = shift @points)
	{
		$node->wait_for_event('client backend', $point);
		$writer->query_safe('COMMIT');
		sql('BEGIN;' . changes(++$round) . 'COMMIT;' . aborted_changes(++$round));
		$writer->query_safe('BEGIN;' . changes(++$round));
		attach($node, $points[0], 'wait') if @points;
		resume($node, $point);
	}

	# The open transaction keeps the lock from us, but we keep nobody from the table.
	$node->wait_for_event('client backend', 'ConvertTableRetry');
	is(sql('SELECT indexes_built FROM pg_stat_progress_convert_table'), 3, 'progress shows after a refusal');
	sql(twins('INSERT INTO twin VALUES (' . -1e6 * $round . ')'));
	$writer->query_safe("PREPARE TRANSACTION 'last'");
	my @old = map { open_transaction($_) } $node, $node, $standby;
	sql("COMMIT PREPARED 'last'");
	finish($converter);
	$writer->quit;

	is_sound($node, $method, 'changed at each stage');
	$node->wait_for_replay_catchup($standby);
	twins_match($standby, 'on the standby too');

	foreach my $sql ('SELECT count(*) FROM zheap_twin', 'COPY zheap_twin TO STDOUT', 'TABLE zheap_twin LIMIT 1')
	{
		my $session = shift @old;

		$session->query('\set ON_ERROR_STOP off');
		$session->query($sql);
		like($session->{stderr}, qr/concurrent conversion of table "zheap_twin"/, "an old snapshot is refused: $sql");
		$session->quit;
	}
}

my $holder = open_transaction($node, 'TABLE zheap_twin LIMIT 1');
like(($node->psql('postgres', "SET lock_timeout = '300ms';" . convert('heap')))[2],
	qr/lock timeout/, 'lock_timeout ends the attempts');

my $converter = start_conversion($node, convert('heap'));
$node->wait_for_event('client backend', 'ConvertTableRetry');
$holder->query_safe("SET deadlock_timeout = '1h'; ANALYZE zheap_twin; COMMIT");
$converter->query('SELECT');
like($converter->{stderr}, qr/deadlock detected/, 'a holder that needs our lock is not kept waiting for ever');
$_->quit for $holder, $converter;

# GRANT has the table's row in pg_class, but not the table.  So the lock is had, and given up.
$holder = open_transaction($node, 'GRANT INSERT ON ALL TABLES IN SCHEMA public TO PUBLIC');
$converter = start_conversion($node, convert('heap'));
$node->wait_for_event('client backend', 'ConvertTableRetry');
my $reader = open_transaction($node, 'TABLE zheap_twin LIMIT 1');
sql('CHECKPOINT');
$node->wait_for_replay_catchup($standby);
twins_match($standby, 'a lock that is given up does not stay on the standby');
$_->query_safe('COMMIT') for $holder, $reader;
finish($_) for $converter, $holder, $reader;
is_sound($node, 'heap', 'after a GRANT');

# Each transaction changes both tables alike.
my $script = $node->basedir . '/writer.sql';
append_to_file($script, "\\set id random(1, 3000)\n\\set undo random(0, 9)\nBEGIN;\nSELECT pg_advisory_xact_lock(:id);\n"
	  . twins("UPDATE twin SET n = n + 1, note = repeat('n', :undo * 20) WHERE id = :id;
		DELETE FROM twin WHERE id = :id AND :undo = 1;
		INSERT INTO twin VALUES (:id, 0) ON CONFLICT DO NOTHING")
	  . "\\if :undo = 0\nROLLBACK;\n\\else\nCOMMIT;\n\\endif\n");
my $load = IPC::Run::start(
	[ 'pgbench', '--no-vacuum', '--client=4', '--time=600', '--protocol=prepared', "--file=$script",
		$node->connstr('postgres') . ' application_name=pgbench' ],
	'>' => \my $output, '2>' => \my $errors);
wait_until($node, "count(*) = 4 FROM pg_stat_activity WHERE application_name = 'pgbench'");
sql(convert($_)) for (qw(heap zheap)) x 4;
is(sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'"), 4, 'no writer has failed');
$load->kill_kill;
wait_until($node, "count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'");
is_sound($node, 'zheap', 'under load');

done_testing();
