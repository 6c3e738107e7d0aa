# Portions Copyright (c) 2026, the pgundo contributors

# Crashes at seeded moments of a concurrent load.  README has the long form.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $seed = $ENV{UNDO_TEST_SEED} // 1;
my $kills = $ENV{UNDO_TEST_KILLS} // 3;
srand $seed;
note "seed $seed";

my $node = start_node(
	'main',
	allows_streaming => 1,
	conf => q(
shared_buffers = 1MB
deadlock_timeout = 20ms
log_statement = none
wal_keep_size = 1GB
autovacuum = on
autovacuum_naptime = 1s
max_connections = 20
default_transaction_isolation = 'repeatable read'
));
create_twins($node, rows => 4000);

# The cleaner finds entries by their keys only in an index of some size.
$node->safe_psql('postgres',
	'CREATE INDEX ON zheap_twin (n); CREATE INDEX ON zheap_twin (id, n) WITH (fillfactor = 10)');
my $standby = start_standby('standby', $node);

my $writer = $node->basedir . '/writer.sql';
append_to_file(
	$writer, q(
\set id random(1, 1000)
\set other random(1, 1000)
\set length random(0, 300)
\set fate random(1, 10)
BEGIN;
)
	  . twins('UPDATE twin SET n = n + 1 WHERE id BETWEEN :id AND :id + 5')
	  . "SAVEPOINT s;\n"
  . twins('UPDATE twin SET n = n - 1 WHERE id BETWEEN :id AND :id + 2')
	  . twins('DELETE FROM twin WHERE id = :other')
	  . twins(
		q(INSERT INTO twin VALUES (:other + :fate % 2, 0, repeat('x', :length))
		ON CONFLICT (id) DO UPDATE SET note = excluded.note))
	  . q(\if :fate <= 3
ROLLBACK TO s;
\endif
) . twins("UPDATE twin SET note = repeat('y', :length) WHERE id = :id")
	  . q(\if :fate % 3 = 0
ROLLBACK;
\else
COMMIT;
\endif
));

sub run_past
{
	my ($xid) = @_;

	wait_until($node, "txid_snapshot_xmax(txid_current_snapshot()) > $xid");
	$node->safe_psql('postgres', 'CHECKPOINT') if rand() < 0.3;
	twins_match($node, 'a new snapshot under load');
	return;
}

for my $kill (1 .. $kills)
{
	my $xid = $node->safe_psql('postgres', 'SELECT txid_current()');
	my $log = '';
	my $load = IPC::Run::start(
		[
			'pgbench', '--no-vacuum', '--client=8', '--time=3600',
			'--random-seed=' . ($seed + $kill), "--file=$writer",
			$node->connstr('postgres')
		],
		'>', \$log, '2>&1');
	my $reader = open_transaction($node);

	run_past($xid += 100 + int rand 500);
	twins_match($reader, "kill $kill: an old snapshot under load");
	$reader->quit;
	run_past($xid += 100 + int rand 500);
	wait_until($node, 'entries_removed_by_key > 0 AND index_passes > 0 FROM pg_stat_zheap_cleaner');
	$node->stop('immediate');
	$load->finish;
	unlike($log, qr/ERROR/, "kill $kill: the load met no error");

	# The second crash comes while the rollbacks are under way.
	$node->start;
	crash($node) if rand() < 0.3;
	twins_match($node, "kill $kill: after recovery");

	$standby->stop('immediate');
	$standby->start;
	$node->wait_for_replay_catchup($standby);
	twins_match($standby, "kill $kill: on the standby");
}

my $digest = settled_twins_match($node, 'when all undo is gone');
$node->safe_psql('postgres', 'SELECT pg_log_standby_snapshot()');
is(settled_twins_match($standby, 'on the standby too'),
	$digest, 'both have the same rows');
misses_no_undo($_) for $node, $standby;

done_testing();
