# Experiments with one statement over many rows. See bench/run for their form.
package Bench::Bulk;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(undo_mb await_undo_discard
  evict_from_kernel_cache);
use List::Util qw(min);
use Time::HiRes qw(sleep time);

my $no_vacuum = 'WITH (autovacuum_enabled = off)';
my $update_a_tenth = 'UPDATE t SET b = b + 1 WHERE a % 10 = 1';

# The best of three, to leave out heap's setting of hint bits.
sub warm_seconds
{
	my ($db, $query) = @_;
	return min(map { $db->seconds($query) } 1 .. 3);
}

sub rollback_ms
{
	my ($db, $change) = @_;
	$db->run("BEGIN; $change");
	return 1000 * $db->seconds('ROLLBACK');
}

sub create_mixed
{
	my ($trial) = @_;
	return $trial->db->seconds(
		"CREATE TABLE t $no_vacuum AS SELECT a, md5(a::text), now()
		 FROM generate_series(1, ${\ $trial->rows(5e6)}) a");
}

sub create_wide
{
	my ($trial, @indexed) = @_;
	$trial->db->run(
		join ';', 'DROP TABLE IF EXISTS t',
		"CREATE TABLE t $no_vacuum AS
		 SELECT a, a AS b, a AS c, a AS d, a AS e, a AS f, repeat('x', 100) AS filler
		 FROM generate_series(1, ${\ $trial->rows(1e6)}) a",
		'SELECT count(*) FROM t',
		map { "CREATE INDEX ON t ($_)" } @indexed);
	return;
}

sub timed_update
{
	my ($db, $update) = @_;
	my ($seconds, $wal) = $db->seconds_and_wal($update);
	return ('update, s' => $seconds, 'update WAL, MB' => $wal);
}

sub narrow
{
	my ($trial) = @_;
	my $db = $trial->db;

	$db->run(
		"CREATE UNLOGGED TABLE source USING heap AS
		 SELECT id, hashtext(id::text) AS hash, random() * 10000 AS amount, true AS flag
		 FROM generate_series(1, ${\ $trial->rows(1e7)}) id;
		 VACUUM source; CREATE TABLE t (LIKE source) $no_vacuum");
	my ($seconds, $wal) = $db->seconds_and_wal('INSERT INTO t TABLE source');
	return (
		'insert, s' => $seconds,
		'insert WAL, MB' => $wal,
		'size, MB' => $db->size('t'),
		'scan, s' => warm_seconds($db, 'SELECT sum(amount) FROM t WHERE hash > 0'),
		timed_update($db, 'UPDATE t SET id = id + 1'),
		'size after update, MB' => $db->size('t'),
		'ROLLBACK, ms' => rollback_ms($db, 'UPDATE t SET id = id - 1 WHERE id < 100000'));
}

sub mixed
{
	my ($trial) = @_;
	my $db = $trial->db;
	my $update = 'UPDATE t SET a = a + 1';

	return (
		'create, s' => create_mixed($trial),
		'size, MB' => $db->size('t'),
		timed_update($db, $update),
		'ROLLBACK, ms' => rollback_ms($db, $update),
		'update after rollback, s' => $db->seconds($update),
		'size after updates, MB' => $db->size('t'),
		'count after updates, s' => warm_seconds($db, 'SELECT count(*) FROM t'));
}

sub cold_count
{
	my ($trial) = @_;

	create_mixed($trial);
	$trial->db->run('UPDATE t SET a = a + 1') for 1 .. 3;
	await_undo_discard();
	my $path = $trial->db->run("SELECT pg_relation_filepath('t')");
	$trial->restart;
	evict_from_kernel_cache($path);
	return (
		'count after three updates, s' => $trial->db->seconds('SELECT count(*) FROM t'),
		'size, MB' => $trial->db->size('t'));
}

sub sparse
{
	my ($trial) = @_;
	my $db = $trial->db;

	create_wide($trial);
	my @figures = timed_update($db, $update_a_tenth);

	create_wide($trial);
	$db->run('CHECKPOINT');
	await_undo_discard();
	my $undo_before = undo_mb();
	my (undef, $wal) = $db->seconds_and_wal("BEGIN; $update_a_tenth");
	return (@figures, 'WAL after a checkpoint, MB' => $wal,
		'undo, MB' => undo_mb() - $undo_before);
}

sub five_indexes
{
	my ($trial) = @_;
	create_wide($trial, qw(a c d e f));
	return timed_update($trial->db, $update_a_tenth);
}

# What the workers do after a ROLLBACK has returned
sub rollback
{
	my ($trial) = @_;
	my $db = $trial->db;

	create_mixed($trial);
	await_undo_discard();
	my $seconds = $db->seconds('BEGIN; UPDATE t SET a = a + 1');
	my $start = time;
	$db->run('ROLLBACK');
	sleep 0.005 while $db->run('SELECT segments FROM pg_stat_undo');
	return ('update, s' => $seconds, 'until reverted and discarded, s' => time - $start);
}

# Undo should lose in the next three.

sub lock_all
{
	my ($trial) = @_;
	create_wide($trial);
	return ('lock, s' => $trial->db->seconds('SELECT count(*) FROM (SELECT FROM t FOR UPDATE) locked'));
}

sub indexed_column
{
	my ($trial) = @_;
	create_wide($trial, qw(a b));
	return (timed_update($trial->db, 'UPDATE t SET b = b + 1'),
		'size after update, MB' => $trial->db->size('t'));
}

sub old_snapshot
{
	my ($trial) = @_;
	my $reader = $trial->new_session;
	my $query = 'SELECT sum(b) FROM t';

	create_wide($trial);
	my $sum = $reader->run("BEGIN ISOLATION LEVEL REPEATABLE READ; $query");
	$trial->db->run('UPDATE t SET b = b + 1') for 1 .. 5;
	$reader->run($query) eq $sum or die "the old snapshot sees other rows\n";
	return ('scan after five updates, s' => warm_seconds($reader, $query));
}

sub experiments
{
	my %settings = (rollback => { undo_discard_delay => '10ms' });
	return map { { name => $_ =~ tr/_/-/r, run => __PACKAGE__->can($_), settings => $settings{$_} } }
	  qw(narrow mixed cold_count sparse five_indexes rollback lock_all indexed_column old_snapshot);
}

1;
