# Portions Copyright (c) 2026, the pgundo contributors

# pg_waldump, pg_walinspect, pg_checksums and pg_resetwal.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node(
	'main',
	no_data_checksums => 1,
	conf => "wal_level = replica\nwal_keep_size = 1GB");
my $data = $node->data_dir;
$node->safe_psql('postgres', 'CREATE EXTENSION pg_walinspect');

my $start = $node->lsn('insert');
create_twins($node, rows => 500);
$node->safe_psql('postgres', 'BEGIN;' . changes(1) . 'COMMIT');
wait_for_discard($node);
my $end = $node->safe_psql('postgres',
	"SELECT pg_logical_emit_message(false, 'flush', '', true)");

# Left to choose a file, pg_waldump may take the segment size from an unused one.
my @segments = map { $node->safe_psql('postgres', "SELECT pg_walfile_name('$_')") } $start, $end;
my ($dump, $error) = run_command(
	[ 'pg_waldump', "--path=$data/pg_wal", "--start=$start", "--end=$end", @segments ]);
is($error, '', 'pg_waldump reads it all');
ok($dump =~ $_, "pg_waldump shows $_")
  for qr/CHANGE slot: \d+, undo: [0-9A-F]{12}\/[0-9A-F]{5}, entries: \[patch 1/,
  qr/REVERT slot: \d+, link: /, qr/HORIZON horizon: 0:\d+, oldest segment: /,
  qr/ENTER segment: 000000000002/, qr/STRIKE segment: 000000000002/;
is( $node->safe_psql(
		'postgres', qq(
SELECT count(*) FROM pg_get_wal_records_info('$start', '$end')
WHERE resource_manager = 'Undo' AND record_type = 'HORIZON')),
	scalar(() = $dump =~ /desc: HORIZON/g),
	'pg_walinspect finds the same records');

owe_rollback($node, aborted_changes(2));
my $path =
  $node->safe_psql('postgres', 'SELECT min(path) FROM pg_stat_undo_logs');
$node->stop;
command_ok([ 'pg_checksums', '--enable', '--no-sync', $data ],
	'pg_checksums --enable');
my $bytes = overwrite($node, $path, 100, 'damage');
command_checks_all(
	[ 'pg_checksums', '--check', $data ],
	1, [],
	[qr/checksum verification failed in file ".*$path", block 0/],
	'pg_checksums finds damage in undo');
overwrite($node, $path, 100, $bytes);

command_ok([ 'pg_resetwal', $data ], 'pg_resetwal');
$node->start;
settled_twins_match($node, 'the pending rollback survives both tools');
$node->safe_psql('postgres', aborted_changes(3));
crash($node);
settled_twins_match($node, 'and later ones work');

my $horizon = $node->safe_psql('postgres', 'SELECT horizon FROM pg_stat_undo');
$node->stop;
system_or_bail('pg_resetwal', '--next-transaction-id', $horizon - 1, $data);
ok(!$node->start(fail_ok => 1), 'a next xid behind the horizon is refused');
ok($node->log_contains(qr/is older than the undo horizon 0:$horizon/),
	'with the value that it needs');
system_or_bail('pg_resetwal', '--next-transaction-id', $horizon, $data);
$node->start;
twins_match($node, 'and no harm is done');

done_testing();
