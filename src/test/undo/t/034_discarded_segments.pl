# Copyright (c) 2026, the pgundo contributors

# Recovery neither rebuilds a segment that has been discarded, nor minds its state.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node('main', conf => "checkpoint_timeout = 1d\nmax_wal_size = 1GB\nwal_level = replica");
my $directory = $node->data_dir;

sub sql { return $node->safe_psql('postgres', shift); }
sub wait_for_one_segment { return wait_until($node, 'segments = 1 FROM pg_stat_undo'); }

# An older segment stays throughout, so the others go out of order.
sql('CREATE DATABASE quiet');
$node->safe_psql('quiet',
	"BEGIN; CREATE TABLE t USING zheap AS SELECT 1 n; PREPARE TRANSACTION 'p'");
create_twins($node);
wait_for_one_segment();

# Returns the contents, by path, of files that have been discarded since.
sub write_and_discard
{
	my ($round) = @_;
	my $reader = open_transaction($node);

	sql('BEGIN;' . changes($round) . 'COMMIT; CHECKPOINT');
	my %contents = map { ("$directory/$_" => slurp_file("$directory/$_")) } split /\n/,
	  sql('SELECT path FROM pg_stat_undo_logs ORDER BY 1 OFFSET 1');

	sql('BEGIN;' . changes($round + 1) . 'COMMIT');
	$reader->quit;
	wait_for_one_segment();
	return %contents;
}

# Redo stops at a last record, and leaves what it has made for us to see.
sql('CREATE TABLE stop (n int)');
my $stop = "$directory/" . sql("SELECT pg_relation_filepath('stop')");
my $reader = open_transaction($node);
sql('CHECKPOINT; BEGIN;' . changes(1) . 'COMMIT; INSERT INTO stop VALUES (1)');
cmp_ok(sql('SELECT segments FROM pg_stat_undo'), '>', 1, 'undo was written since the checkpoint');
$reader->quit;
wait_for_one_segment();
$node->stop('immediate');

my @before = glob "$directory/base/undo/0*";
rename $stop, "$stop.away" or die "$stop: $!";
mkdir $stop or die "$stop: $!";
$node->start(fail_ok => 1);
ok($node->log_contains(qr/FATAL: .*\n.*CONTEXT:  WAL redo/), 'redo has got past that, but not to its discard');
is_deeply([ glob "$directory/base/undo/0*" ], \@before, 'and has needed no room for it');
rmdir $stop or die "$stop: $!";
rename "$stop.away", $stop or die "$stop: $!";
$node->start;
twins_match($node, 'recovery is complete');

# A power cut can undo an unlink, of a file that was never synced.
my $round = 0;
for my $mode ('fast', 'immediate')
{
	my %gone = write_and_discard($round += 2);

	$node->stop($mode);
	for my $path (keys %gone)
	{
		substr($gone{$path}, 600, 20000, 'torn' x 5000);
		append_to_file($path, $gone{$path});
	}
	$node->start;
	ok($node->poll_query_until('postgres', 'SELECT segments = 1 FROM pg_stat_undo'),
		"$mode: a discarded segment that comes back torn goes again");
	twins_match($node, "$mode: the tables agree");
}
$node->safe_psql('quiet', "ROLLBACK PREPARED 'p'");
misses_no_undo($node);

done_testing();
