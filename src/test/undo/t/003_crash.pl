# Portions Copyright (c) 2026, the pgundo contributors

# Crashes in a transaction, a rollback, a discard and after PREPARE.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node('main',
	conf => "max_undo_workers = 1\nwal_consistency_checking = 'zheap,undo'");
$node->safe_psql('postgres', 'CREATE EXTENSION pg_walinspect');
create_twins($node, rows => 1000);

$node->safe_psql('postgres', 'BEGIN;' . changes(1) . 'COMMIT');
crash($node, open_transaction($node, changes(2)));
twins_match($node, 'a transaction lost in a crash is invisible');
settled_twins_match($node, 'and is rolled back');

my $writer = open_transaction($node, changes(3));
$node->safe_psql('postgres', 'CHECKPOINT');
crash($node, $writer);
settled_twins_match($node, 'so is one that redo never sees');

# Let the worker through one page at a time, until it has reverted some.
attach($node, 'undo-before-revert', 'wait');
$node->safe_psql('postgres', aborted_changes(4));
$node->wait_for_event('undo apply worker', 'undo-before-revert');
my $start = $node->safe_psql('postgres',
	"SELECT pg_logical_emit_message(false, 'start', '', true)");
wait_until(
	$node, qq(count(*) > 0
	FROM injection_points_wakeup('undo-before-revert') w,
		pg_logical_emit_message(false, 'flush', w::text, true) lsn,
		pg_get_wal_records_info('$start', lsn)
	WHERE record_type LIKE 'REVERT%'));
$node->wait_for_event('undo apply worker', 'undo-before-revert');
crash($node);
settled_twins_match($node, 'a crash in mid-rollback');

attach($node, 'undo-before-discard', 'wait');
$node->safe_psql('postgres', 'BEGIN;' . changes(5) . 'COMMIT');
$node->wait_for_event('undo discard worker', 'undo-before-discard');
crash($node);
settled_twins_match($node, 'a crash in mid-discard');

# Redo meets undo that it has no file for.
$writer = open_transaction($node, twins('UPDATE twin SET n = n + 1'));
$node->safe_psql('postgres', 'CHECKPOINT');
$writer->query_safe(changes(6) . 'COMMIT');
$writer->quit;
wait_for_discard($node);
crash($node);
settled_twins_match($node, 'a crash after a discard');

my $round = 6;
for my $outcome (qw(COMMIT ROLLBACK))
{
	my $before = twins_match($node, "before PREPARE and $outcome");

	$node->safe_psql('postgres',
		'BEGIN;' . changes(++$round) . "PREPARE TRANSACTION 'p'");
	crash($node);
	$node->restart;
	is(twins_match($node, 'a prepared transaction is invisible'),
		$before, 'and changes nothing yet');
	my (undef, undef, $error) = $node->psql('postgres',
		'SELECT FROM zheap_twin WHERE id = 100 FOR UPDATE NOWAIT');
	like($error, qr/could not obtain lock on row/, 'it keeps its row locks');
	$node->safe_psql('postgres', "$outcome PREPARED 'p'");
	crash($node);
	settled_twins_match($node, "$outcome PREPARED");
}

# Garble every page that was written since the checkpoint.  That takes images.
reconfigure($node, 'zheap_full_page_images', 'on');
$node->safe_psql('postgres', 'CHECKPOINT');
my $redo_from = $node->safe_psql('postgres',
	'SELECT redo_lsn FROM pg_control_checkpoint()');
$writer = open_transaction($node, changes(9));
my @blocks = split /\n/, $node->safe_psql(
	'postgres', qq(
SELECT DISTINCT path, relblocknumber
FROM pg_logical_emit_message(false, 'flush', '', true) lsn,
	pg_get_wal_block_info('$redo_from', lsn, false) b,
	(SELECT path, segment FROM pg_stat_undo_logs UNION
	 SELECT pg_relation_filepath('zheap_twin'), pg_relation_filenode('zheap_twin')::int8) f
WHERE relfilenode::int8 = segment AND relforknumber = 0));
my $block_size = $node->safe_psql('postgres', 'SHOW block_size');
$node->stop('immediate');
$writer->quit;
ok((grep { m{^base/undo/} } @blocks), 'undo pages are among the torn');

for (@blocks)
{
	my ($path, $block) = split /\|/;

	overwrite($node, $path, ($block + 0.5) * $block_size,
		'?' x ($block_size / 2));
}
$node->start;
settled_twins_match($node, 'redo mends torn pages');
misses_no_undo($node);

done_testing();
