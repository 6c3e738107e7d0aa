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

# With nothing to hold undo back, a writer waits for the workers.  They need
# its pages, to clean them and to roll them back.
reconfigure($node, 'undo_discard_delay', '1h');
(undef, undef, $error) = $node->psql(
	'postgres', q(
DO $$ BEGIN
	FOR i IN 1 .. 30 LOOP
		UPDATE wide SET note = repeat(chr(97 + i % 2), 1000 - i);
		IF i % 5 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
	END LOOP;
END $$));
is($error, '', 'a fast writer does not outrun the workers');

attach($node, 'undo-before-discard', 'wait');
my $writer = $node->background_psql('postgres');
$writer->query_until(qr/begun/, "\\echo begun\n" . $update x 12);
$node->wait_for_event('client backend', 'UndoRoom');
detach($node, 'undo-before-discard');
$node->safe_psql('postgres',
	"SELECT injection_points_wakeup('undo-before-discard')");
is($writer->query_safe('SELECT segments <= 3 FROM pg_stat_undo'),
	't', 'it waits for a slow one, and keeps to the limit');
$writer->quit;

done_testing();
