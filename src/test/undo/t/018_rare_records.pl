# Portions Copyright (c) 2026, the pgundo contributors

# Redo of the shared chain, of records larger than a page, and of maps.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $primary = start_node(
	'primary',
	allows_streaming => 1,
	conf => q(
max_prepared_transactions = 12
wal_keep_size = 1GB
wal_consistency_checking = all
));
$primary->safe_psql('postgres', 'CREATE EXTENSION pg_walinspect');
create_twins($primary, rows => 0);
my $standby = start_standby('standby', $primary);
my $start = $primary->lsn('insert');

sub both_match
{
	my ($name) = @_;

	$primary->safe_psql('postgres', 'SELECT pg_log_standby_snapshot(); CHECKPOINT');
	$primary->wait_for_replay_catchup($standby);
	is( twins_match($standby, "$name: on the standby"),
		twins_match($primary, "$name: on the primary"),
		"$name: the same on both");
	return;
}

sub is_logged
{
	my ($condition, $name) = @_;

	is( $primary->safe_psql(
			'postgres', qq(
SELECT count(*) > 0 FROM pg_get_wal_block_info('$start', 'FFFFFFFF/FFFFFFFF', false)
WHERE resource_manager = 'ZHeap' AND $condition)),
		't', $name);
	return;
}

# The first page is full, and has more writers than slots.
$primary->safe_psql('postgres',
	twins('INSERT INTO twin SELECT g, g FROM generate_series(1, 1000) g'));
for my $id (1 .. 12)
{
	$primary->safe_psql('postgres',
			'BEGIN;'
		  . twins("UPDATE twin SET n = -n WHERE id = $id")
		  . 'SAVEPOINT s;'
		  . twins("DELETE FROM twin WHERE id IN ($id, $id + 20)")
		  . ($id % 3 ? 'ROLLBACK TO s;' : '')
		  . "PREPARE TRANSACTION '$id'");
}
crash($primary);
both_match('twelve writers on a page');
$primary->safe_psql('postgres',
	($_ % 2 ? 'COMMIT' : 'ROLLBACK') . " PREPARED '$_'")
  for 12, 3, 7, 8, 1, 10, 9, 2;
crash($primary);
both_match('eight have ended');
$primary->safe_psql('postgres', "ROLLBACK PREPARED '$_'") for 4, 5, 6, 11;
wait_for_discard($primary);
both_match('all have ended');
is_logged("record_type LIKE 'REVERT%' AND description LIKE 'slot: 1,%'",
	'the shared chain was reverted');

my $length =
  $primary->safe_psql('postgres', 'SHOW block_size') - 80;
$primary->safe_psql(
	'postgres',
	twins(
		qq(TRUNCATE twin; ALTER TABLE twin ALTER note SET STORAGE PLAIN;
INSERT INTO twin SELECT g, g, repeat('a', $length) FROM generate_series(1, 70) g)
	));
$primary->safe_psql('postgres',
		'BEGIN;'
	  . twins("UPDATE twin SET note = repeat('b', $length)")
	  . "PREPARE TRANSACTION 'wide'");
crash($primary);
both_match('rows as wide as a page');
$primary->safe_psql('postgres', "ROLLBACK PREPARED 'wide'");
wait_for_discard($primary);
both_match('their rollback');
is_logged(
	"record_type LIKE 'CHANGE%' AND reldatabase = 9 AND block_id = 2",
	'a record took two undo pages');

$primary->safe_psql(
	'postgres',
	twins(
		q(TRUNCATE twin; INSERT INTO twin SELECT generate_series(1, 1000);
DELETE FROM twin WHERE id > 900; VACUUM twin; DELETE FROM twin WHERE id % 300 = 0)
	));
both_match('deletes from all-visible pages');
is_logged("record_type LIKE 'VISIBLE%'", 'VACUUM had marked them');
is( $standby->safe_psql(
		'postgres',
		'SET enable_seqscan = off; SET enable_bitmapscan = off; SELECT count(id) FROM zheap_twin'
	),
	897,
	'an index-only scan on the standby');

done_testing();
