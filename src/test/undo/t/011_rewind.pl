# Portions Copyright (c) 2026, the pgundo contributors

# pg_rewind, after both servers have written undo under the same names.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $old = start_node(
	'old',
	allows_streaming => 1,
	conf => 'wal_keep_size = 1GB');
create_twins($old);
my $new = start_standby('new', $old);

# The old primary commits this, and discards its undo.  The new one aborts it.
my $writer = open_transaction($old, changes(1));
$old->safe_psql('postgres', 'CHECKPOINT');
$old->wait_for_replay_catchup($new);
$new->promote;
$writer->query_safe('COMMIT');
wait_for_discard($old);
$writer->query_safe('BEGIN;' . changes(2) . "PREPARE TRANSACTION 'lost'");
$writer->quit;
$old->stop;

$new->safe_psql('postgres', 'BEGIN;' . changes(3) . 'COMMIT');
$writer = open_transaction($new, changes(4));
$new->safe_psql('postgres', 'CHECKPOINT');
my $digest = twins_match($new, 'the new primary');

command_ok(
	[
		'pg_rewind', '--no-sync',
		'--target-pgdata' => $old->data_dir,
		'--source-server' => $new->connstr('postgres')
	],
	'pg_rewind');
$old->append_conf('postgresql.conf', 'port = ' . $old->port);
$old->enable_streaming($new);
$old->start;
$new->wait_for_replay_catchup($old);
is(twins_match($old, 'the rewound server'), $digest, 'has the new history');

$new->stop('immediate');
$writer->quit;
$old->promote;
is(settled_twins_match($old, 'it rolls back from the copied undo'),
	$digest, 'to the same rows');
misses_no_undo($old);

done_testing();
