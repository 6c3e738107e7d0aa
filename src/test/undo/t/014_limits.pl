# Portions Copyright (c) 2026, the pgundo contributors

# At undo_max_size, a writer is told what holds undo back.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node('main', allows_streaming => 1);
$node->safe_psql(
	'postgres', q(
CREATE TABLE wide (id int, note text) USING zheap;
INSERT INTO wide SELECT g, repeat('a', 1000) FROM generate_series(1, 500) g;
CREATE TABLE other (n int) USING zheap));
wait_for_discard($node);
reconfigure($node, 'undo_max_size', '3MB');

# Half a megabyte of undo.
my $update = "UPDATE wide SET note = translate(note, 'ab', 'ba');\n";

sub is_held_by
{
	my ($holder, $name, $release) = @_;
	my (undef, undef, $error) = $node->psql('postgres', $update x 12);

	like(
		$error,
		qr/undo has reached "undo_max_size" \(3 MB\)\nDETAIL:  Undo is held back by $holder\./,
		"the error names $name");
	is( $node->safe_psql(
			'postgres', 'SELECT count(*), count(DISTINCT note) FROM wide'),
		'500|1',
		'reads go on');
	$release->();
	wait_for_discard($node);
	is($node->psql('postgres', $update), 0, 'writes resume');
	wait_for_discard($node);
	return;
}

my $reader = open_transaction($node);
is_held_by('process ' . $reader->query_safe('SELECT pg_backend_pid()'),
	'a process', sub { $reader->quit });

$node->safe_psql('postgres',
	"BEGIN; INSERT INTO other VALUES (1); PREPARE TRANSACTION 'forgotten'");
is_held_by(
	'prepared transaction "forgotten"',
	'a prepared transaction',
	sub { $node->safe_psql('postgres', "ROLLBACK PREPARED 'forgotten'") });

$node->safe_psql('postgres',
	"SELECT pg_create_physical_replication_slot('away')");
my $standby = start_standby('standby', $node,
	"primary_slot_name = away\nhot_standby_feedback = on");
wait_until($node, 'xmin IS NOT NULL FROM pg_replication_slots');
$standby->stop;
wait_until($node, 'NOT active FROM pg_replication_slots');
is_held_by(
	'replication slot "away"',
	'a slot',
	sub {
		$node->safe_psql('postgres',
			"SELECT pg_drop_replication_slot('away')");
	});

owe_rollback($node, "BEGIN; $update ROLLBACK");
is_held_by('the rollback of transaction \d+',
	'a rollback', sub { detach($node, 'undo-before-revert') });

my (undef, undef, $error) = $node->psql('postgres', 'BEGIN;' . $update x 12);
like(
	$error,
	qr/held back by the current transaction/,
	'the error names the writer itself');
wait_for_discard($node);

# The transaction goes on after it has failed to get a file.
my $writer = $node->background_psql('postgres', on_error_stop => 0);
my $rows = twins_digest('wide');
my $before = $node->safe_psql('postgres', $rows);
$writer->query_safe("BEGIN; $update SAVEPOINT s");
attach($node, 'undo-create-segment', 'error');
$writer->query($update x 2);
like($writer->{stderr}, qr/undo-create-segment/, 'a file cannot be made');
$writer->{stderr} = '';
detach($node, 'undo-create-segment');
$writer->query_safe("ROLLBACK TO s; $update COMMIT");
$writer->quit;
wait_for_discard($node);
is($node->safe_psql('postgres', $rows), $before, 'and nothing is lost');

done_testing();
