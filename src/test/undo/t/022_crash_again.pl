# Portions Copyright (c) 2026, the pgundo contributors

# Crashes in a checkpoint and in recovery itself.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

# So few buffers that redo writes some pages and loses others.
my $node = start_node(
	'main',
	conf => q(
shared_buffers = 1MB
wal_level = replica
checkpoint_timeout = 1d
max_wal_size = 1GB
));
create_twins($node);

# A spread checkpoint writes a few pages, and then sleeps.
my $writer = open_transaction($node, changes(1));
my $backup = $node->background_psql('postgres');
$backup->query_until(qr/begun/,
	"\\echo begun\nSELECT pg_backup_start('spread', false);\n");
$node->wait_for_event('checkpointer', 'CheckpointWriteDelay');
$writer->query_safe('COMMIT');
wait_for_discard($node);
$writer->query_safe('BEGIN;' . changes(2));
crash($node, $writer, $backup);
settled_twins_match($node, 'a crash in mid-checkpoint');

# WAL with a commit, a rollback and discards, and an open transaction at its
# end.  Only one record, after each of these, touches each stop's table.
my @stops;
$node->safe_psql('postgres', "CREATE TABLE stop$_ (n int)") for 0 .. 2;

sub mark_stop
{
	my $table = 'stop' . @stops;

	push @stops, $node->data_dir . '/'
	  . $node->safe_psql('postgres',
		"INSERT INTO $table VALUES (1); SELECT pg_relation_filepath('$table')");
	return;
}

$writer = open_transaction($node, changes(3));
$node->safe_psql('postgres', 'CHECKPOINT');
$writer->query_safe(changes(4));
mark_stop();
$writer->query_safe('COMMIT;' . aborted_changes(5));
wait_for_discard($node);
mark_stop();
$writer->query_safe('BEGIN;' . changes(6));
mark_stop();
my $digest = twins_match($node, 'before the crash');
$node->stop('immediate');
$writer->quit;

# Redo dies when it finds a directory in the place of such a table.
for my $stop (@stops[ 1, 0, 2 ])
{
	my $log_start = -s $node->logfile;

	rename $stop, "$stop.away" or die "$stop: $!";
	mkdir $stop or die "$stop: $!";
	$node->start(fail_ok => 1);
	ok( $node->log_contains(qr/FATAL: .*\n.*CONTEXT:  WAL redo/, $log_start),
		'a crash in mid-redo');
	rmdir $stop or die "$stop: $!";
	rename "$stop.away", $stop or die "$stop: $!";
}

# With no worker, nothing is rolled back; recovery ends all the same.
start_without_workers($node);
is( $node->safe_psql(
		'postgres', 'SELECT binary_upgrade_rollback_is_pending()'),
	't',
	'connections do not wait for the rollback');
is(twins_match($node, 'the fourth recovery'), $digest, 'has lost nothing');

$node->stop;
$node->start;
is(settled_twins_match($node, 'the rollback follows'),
	$digest, 'and changes nothing');
misses_no_undo($node);

done_testing();
