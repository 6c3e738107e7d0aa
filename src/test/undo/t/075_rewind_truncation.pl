# Portions Copyright (c) 2026, the pgundo contributors

# The pages that bytes are replayed on must be the primary's, even empty ones.  Here
# pg_rewind's target has truncated some away, and has zeroes in their place.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TornPages;
use UndoTest;

my $target = start_with_twins('target');

# Each row has a page to itself, and is a small part of what is on it.
sub load
{
	my ($node, $rows) = @_;

	$node->safe_psql('postgres',
		"COPY zheap_wide FROM STDIN;\n" . ('x' x 300 . "\n") x $rows . "\\.\n");
	return;
}

$target->safe_psql('postgres',
	'CREATE TABLE zheap_wide (note text) USING zheap WITH (fillfactor = 10, transaction_slots = 62)');
load($target, 400);
$target->safe_psql('postgres', 'DELETE FROM zheap_wide');
wait_for_discard($target);
$target->safe_psql('postgres', 'VACUUM (TRUNCATE off) zheap_wide');

my $source = start_standby('source', $target);
$target->wait_for_replay_catchup($source);
$source->promote;

my $pages = "pg_relation_size('zheap_wide') / " . page_size();
is($target->safe_psql('postgres', "VACUUM zheap_wide; SELECT $pages"), 0, 'the target truncates');
load($target, 301);
cmp_ok($target->safe_psql('postgres', "SELECT $pages - count(DISTINCT (ctid::text::point)[0]) FROM zheap_wide"),
	'>', 0, 'and then extends by more pages than it fills');
$target->stop;

$source->safe_psql('postgres',
	"CHECKPOINT; INSERT INTO zheap_wide SELECT repeat('y', 300) FROM generate_series(1, 400)");
command_ok(
	[
		'pg_rewind', '--no-sync',
		'--target-pgdata' => $target->data_dir,
		'--source-server' => $source->connstr('postgres')
	],
	'pg_rewind');
$target->append_conf('postgresql.conf', 'port = ' . $target->port);
$target->enable_streaming($source);
$target->start;
$source->wait_for_replay_catchup($target);

unlike(slurp_file($target->logfile), qr/invalid page/, 'the rewound server finds no damage');
is(($target->psql('postgres', twins_digest('zheap_wide')))[1],
	$source->safe_psql('postgres', twins_digest('zheap_wide')),
	'and has the rows of its source');

done_testing();
