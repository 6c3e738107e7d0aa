# Portions Copyright (c) 2026, the pgundo contributors

# Undo belongs to no database, so pg_stat_database counts its checksum
# failures in the row for shared objects.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node('main', allows_streaming => 1, conf => 'zheap_cleaner = off');
my $block_size = $node->safe_psql('postgres', 'SHOW block_size');
create_twins($node);
wait_for_discard($node);

# An open transaction keeps its undo, and makes readers go through it.
my $writer =
  open_transaction($node, 'UPDATE zheap_twin SET note = upper(note)');
$node->safe_psql('postgres', 'CREATE EXTENSION pg_buffercache; CHECKPOINT');
my $path = $node->safe_psql('postgres',
	"SELECT min(path) FROM pg_stat_undo_logs WHERE state = 'active'");

sub failures
{
	return $node->safe_psql(
		'postgres', q(
SELECT datid, checksum_failures, checksum_last_failure IS NOT NULL
FROM pg_stat_database WHERE checksum_failures > 0));
}

sub read_from_disk
{
	$node->safe_psql('postgres', 'SELECT pg_buffercache_evict_all()');
	my (undef, undef, $error) =
	  $node->psql('postgres', twins_digest('zheap_twin'));
	return $error;
}

sub damage_and_back_up
{
	my ($block) = @_;

	overwrite($node, $path, $block * $block_size + 100, 'damage');
	$node->command_fails_like(
		[
			'pg_basebackup', '--no-sync', '--checkpoint=fast',
			'--pgdata' => $node->backup_dir . "/damaged_$block"
		],
		qr/checksum verification failed in file "\.\/$path", block $block/,
		"a base backup finds block $block damaged");
	return;
}

is(read_from_disk(), '', 'sound undo is read');
is(failures(), '', 'and has no failure');

damage_and_back_up(2);
is(failures(), '0|1|t', "a file's only failure is counted");
damage_and_back_up(3);
is(failures(), '0|3|t', 'and so are two');

like(
	read_from_disk(),
	qr/invalid page in block [23] of relation "$path"/,
	'a query finds the damage');
is(failures(), '0|4|t', 'which is counted too');

$node->stop('immediate');
$writer->quit;

done_testing();
