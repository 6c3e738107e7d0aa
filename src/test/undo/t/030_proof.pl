# Copyright (c) 2026, the pgundo contributors

# A rollback ends only when its page shows that, or its file has been dropped or
# truncated.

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
	conf => "zheap_cleaner = off\nallow_in_place_tablespaces = on\nzero_damaged_pages = on\nignore_checksum_failure = on");
my $block_size = $node->safe_psql('postgres', 'SHOW block_size');

sub sql { return $node->safe_psql('postgres', shift); }

sql("CREATE TABLESPACE far LOCATION ''");
create_twins($node);
sql('ALTER TABLE zheap_twin SET TABLESPACE far; CREATE DATABASE other');
my $path = sql("SELECT pg_relation_filepath('zheap_twin')");
my $file = $node->data_dir . "/$path";

# $hide gets at the stopped server's files, and returns what puts them back.
sub is_awaited
{
	my ($name, $reason, $hide) = @_;

	wait_for_discard($node);
	attach($node, 'undo-before-revert', 'error');
	my $writer = open_transaction($node, 'UPDATE zheap_twin SET n = 0');
	$node->stop;
	$writer->quit;

	my $restore = $hide->();
	$node->start;
	wait_until($node, 'max(failures) > 0 FROM pg_stat_progress_rollback');
	like(sql('SELECT last_error FROM pg_stat_progress_rollback'), $reason, "$name: the view says why");

	my $kept = sql('SELECT max(segment) FROM pg_stat_undo_logs');
	$node->safe_psql('other', 'CREATE TABLE t USING zheap AS SELECT 1; DROP TABLE t');
	wait_until($node, "max(segment) = $kept FROM pg_stat_undo_logs");
	is(sql('SELECT holder_type FROM pg_stat_undo'), 'rollback', "$name: only its own database's undo stays");

	$node->stop;
	$restore->();
	$node->start;
	settled_twins_match($node, "$name: the rollback is done once the page is back");
	return;
}

sub overwritten
{
	my ($offset, $bytes) = @_;
	my $old = overwrite($node, $path, $offset, $bytes);

	return sub { overwrite($node, $path, $offset, $old) };
}

is_awaited(
	'a tablespace that is not mounted',
	qr/"$path", which is missing/,
	sub {
		my $directory = $file =~ s{/\d+/\d+$}{}r;

		rename $directory, "$directory.away" or die "$directory: $!";
		return sub { rename "$directory.away", $directory or die "$directory: $!" };
	});
is_awaited(
	'a file that is cut short',
	qr/which is too short/,
	sub {
		my $restore = overwritten(0, "\0" x -s $file);

		truncate $file, 0 or die "$file: $!";
		return $restore;
	});
is_awaited('a zeroed page', qr/block 1 .* which is empty/, sub { overwritten($block_size, "\0" x $block_size) });
is_awaited('a bad checksum', qr/invalid page in block 0/, sub { overwritten(3000, 'damage') });

# Workers come only after each of these.
my $load = 'INSERT INTO t SELECT generate_series(1, 20000)';
my $aborted = "CREATE TABLE t (n int) USING zheap; BEGIN; $load; ROLLBACK";
my %removals = (
	'DROP TABLE' => "$aborted; DROP TABLE t",
	'TRUNCATE' => "$aborted; TRUNCATE t",
	'VACUUM FULL' => "$aborted; VACUUM FULL t",
	'a truncating VACUUM' => "$aborted; VACUUM t; SELECT 1 / (pg_relation_size('t') = 0)::int",
	'an aborted CREATE TABLE' => "BEGIN; CREATE TABLE t (n int) USING zheap; $load; ROLLBACK",
	'TRUNCATE of a new table' =>
	  "BEGIN; CREATE TABLE t (n int) USING zheap; SAVEPOINT s; $load; ROLLBACK TO s; RELEASE s; TRUNCATE t; COMMIT");
for my $name (sort keys %removals)
{
	attach($node, 'undo-before-revert', 'error');
	sql($removals{$name});
	$node->restart;
	ok($node->poll_query_until('postgres', 'SELECT segments = 0 FROM pg_stat_undo'), "$name ends a rollback");
	sql('DROP TABLE IF EXISTS t');
}

# For a file that is lost for good.
attach($node, 'undo-before-revert', 'error');
my $writer = open_transaction($node, 'UPDATE zheap_twin SET n = 0');
$node->stop;
$writer->quit;
unlink $file or die "$file: $!";
$node->start;
is(sql('SELECT binary_upgrade_rollback_is_pending()'), 't', 'pg_upgrade would refuse');
sql('DROP TABLE zheap_twin');
ok($node->poll_query_until('postgres', 'SELECT segments = 0 FROM pg_stat_undo'),
	'dropping the table ends the wait');

done_testing();
