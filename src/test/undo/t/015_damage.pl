# Portions Copyright (c) 2026, the pgundo contributors

# Damaged pages and undo give errors that name the file and the block.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

# Without checksums, so that the damage reaches our own checks.
my $node = start_node('main', no_data_checksums => 1, conf => 'zheap_cleaner = off');
my $block_size = $node->safe_psql('postgres', 'SHOW block_size');
create_twins($node);
wait_for_discard($node);
my $table =
  $node->safe_psql('postgres', "SELECT pg_relation_filepath('zheap_twin')");

sub first_undo_file
{
	return $node->safe_psql('postgres',
		'SELECT min(path) FROM pg_stat_undo_logs');
}

sub is_refused
{
	my ($name, $path, $offset, $bytes, $expected) = @_;

	$node->stop;
	my $sound = overwrite($node, $path, $offset, $bytes);
	$node->start;
	my (undef, undef, $error) = $node->psql('postgres',
		"\\set VERBOSITY verbose\n" . twins_digest('zheap_twin'));
	like($error, qr/XX001: $expected/, $name);
	$node->stop;
	overwrite($node, $path, $offset, $sound);
	$node->start;
	return;
}

my $bad_page = qr/invalid zheap page in block 1 of relation "$table"/;
is_refused('a line pointer that leaves the page',
	$table, $block_size + 24, pack('L', 0x7ffeff00), $bad_page);
is_refused('impossible free space',
	$table, 2 * $block_size - 4, "\x7f\x7f", $bad_page);
is_refused(
	'an unknown page version',
	$table, 2 * $block_size - 1, "\x63",
	qr/block 1 of relation "$table" has unsupported zheap format version 99/);

# A prepared transaction makes readers go through its undo.
$node->safe_psql('postgres',
	"BEGIN; UPDATE zheap_twin SET note = upper(note); PREPARE TRANSACTION 'p'"
);
my $undo = first_undo_file();
my $bad_undo = qr/invalid undo in block 0 of file "$undo"/;
is_refused('the size of an undo record', $undo, 24 + 12, "\0\0", $bad_undo);
is_refused('the block of an undo record', $undo, 24 + 28, 'XXXX', $bad_undo);
is_refused('a zeroed undo page', $undo, 0, "\0" x $block_size, $bad_undo);
is_refused(
	'an unknown undo version',
	$undo, $block_size - 2, pack('S', 99),
	qr/block 0 of undo file "$undo" has unsupported format version 99/);
twins_match($node, 'the mended files read well');
$node->safe_psql('postgres', "ROLLBACK PREPARED 'p'");
settled_twins_match($node, 'and can be rolled back');

# Two rollbacks share a segment.  Damage stands in the way of the first.
$node->safe_psql('postgres',
	'CREATE TABLE other USING zheap AS SELECT generate_series(1, 1000) n');

sub with_one_rollback_failing
{
	my ($name, $locate, $bytes, $check) = @_;

	owe_rollback(
		$node, q(
BEGIN; UPDATE zheap_twin SET note = upper(note); ROLLBACK;
BEGIN; INSERT INTO other SELECT generate_series(1, 10000); ROLLBACK));
	my @place = $locate->();
	$node->stop;
	my $sound = overwrite($node, @place, $bytes);
	my $log_start = -s $node->logfile;
	$node->start;

	$check->($log_start);
	wait_until(
		$node, qq(count(*) > 0
		FROM pg_logical_emit_message(false, 'flush', '', true) lsn,
			pg_get_wal_block_info((SELECT redo_lsn FROM pg_control_checkpoint()), lsn, false)
		WHERE record_type LIKE 'REVERT%' AND relfilenode = pg_relation_filenode('other')));
	is($node->safe_psql('postgres', 'SELECT count(*) FROM other'),
		1000, "$name: the other rollback is not held up");

	$node->stop;
	overwrite($node, @place, $sound);
	$node->start;
	settled_twins_match($node, "$name: the rollback waited for the repair");
	return;
}

$node->safe_psql('postgres', 'CREATE EXTENSION pg_walinspect');
with_one_rollback_failing(
	'a damaged table',
	sub { ($table, 2 * $block_size - 1) },
	"\x63",
	sub {
		$node->wait_for_log(
			qr/will be retried in 1 s.*will be retried in 2 s/s, shift);
		like(
			$node->safe_psql(
				'postgres', 'SELECT last_error FROM pg_stat_progress_rollback'),
			qr/block 1 of relation "$table"/,
			'a failed rollback is retried, and shows its error');
	});
with_one_rollback_failing(
	'damaged undo',
	sub { (first_undo_file(), $block_size - 2) },
	pack('S', 99),
	sub { $node->wait_for_log(qr/WARNING:  block 0 of undo file/, shift) });
with_one_rollback_failing(
	'zeroed undo',
	sub { (first_undo_file(), 0) },
	"\0" x (2 * $block_size),
	sub { $node->wait_for_log(qr/WARNING:  invalid undo in block 0/, shift) });

$node->stop;
overwrite($node, 'base/undo/000000000001', $block_size - 2, pack('S', 99));
ok(!$node->start(fail_ok => 1), 'the server refuses an unknown meta page');
ok( $node->log_contains(
		qr/FATAL: .*"base\/undo\/000000000001" has unsupported format version 99/),
	'by name');

done_testing();
