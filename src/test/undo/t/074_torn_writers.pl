# Portions Copyright (c) 2026, the pgundo contributors

# Torn pages of a table with all that can write to one: the cleaner, new keys,
# batches, changes that are put off, history and TOAST.  A standby checks each
# record against the primary's page, so a change that bypassed the gate would show.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TornPages;
use UndoTest;

my $node = start_with_twins('main', conf => "wal_consistency_checking = 'ZHeap'");

my (%files, %states);

sub note_states
{
	$node->safe_psql('postgres', join '', map { "SELECT pg_buffercache_evict_relation('$_');" } keys %files);
	foreach my $table (keys %files)
	{
		use_file($files{$table});
		push @{ $states{$table} }, read_state($node->data_dir);
	}
	return;
}

$node->safe_psql(
	'postgres', twins(
		q(
CREATE INDEX ON twin (n);
ALTER TABLE twin ALTER note SET STORAGE EXTERNAL;
UPDATE twin SET note = repeat(note, 70) WHERE id % 50 = 0)));
my $toast = $node->safe_psql('postgres',
	"SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'zheap_twin'");
$files{$_} = $node->safe_psql('postgres', "SELECT pg_relation_filepath('$_')") for 'zheap_twin', $toast;
reconfigure($node, 'zheap_cleaner', 'on');
my $standby = start_standby('standby', $node);

foreach my $round (1, 2)
{
	my $name = $round == 1 ? 'without history' : 'with history';
	my $some = sub { 'id % 200 = ' . ($round * 20 + $_[0]) };
	my $settle = sub { wait_for_cleaner($node) if $round == 1 };

	$settle->();
	$node->safe_psql('postgres', 'ALTER TABLE zheap_twin SET (keep_history)') if $round == 2;
	$node->safe_psql('postgres', 'CHECKPOINT');
	my $start = insert_lsn($node);
	my $before = $node->safe_psql('postgres', 'SELECT quote_literal(clock_timestamp())');
	my $old_digest = $node->safe_psql('postgres', twins_digest('heap_twin'));
	%states = ();
	note_states();

	foreach my $sql (
		'UPDATE twin SET n = -n WHERE ' . $some->(1),
		'UPDATE twin SET n = n + 1 WHERE id % 200 IN (2, 3, 4) RETURNING id',
		"UPDATE twin SET note = md5(note) FROM generate_series(0, 20000, 200) g WHERE id BETWEEN g + 5 AND g + 8",
		'BEGIN; UPDATE twin SET n = 0 WHERE ' . $some->(2) . '; ROLLBACK',
		'DELETE FROM twin WHERE ' . $some->(3),
		"DELETE FROM twin WHERE id % 200 = $round * 50",
		"BEGIN; UPDATE twin SET note = 'short' WHERE id % 200 = 0; ROLLBACK",
		"UPDATE twin SET note = note || '.' WHERE id % 400 = 150")
	{
		$node->safe_psql('postgres', twins($sql));
		note_states();
	}
	$settle->();
	note_states();

	foreach my $table (sort keys %files)
	{
		my %seen = map { $_ => 1 } records_since($node, $start, $table);
		ok($seen{"$_+BYTES"}, "$name: $table has $_ as bytes")
		  for qw(CHANGE), $round == 1 ? qw(REVERT PRUNE VISIBLE) : ();
	}
	$node->wait_for_replay_catchup($standby);
	twins_match($standby, "$name: the standby agrees");

	my $digest = $node->safe_psql('postgres', twins_digest('heap_twin'));
	$node->stop('immediate');
	foreach my $table (sort keys %files)
	{
		use_file($files{$table});
		tear($node->data_dir, @{ $states{$table} });
	}
	$node->start;
	is(twins_match($node, "$name: the twins match"), $digest, 'and have lost nothing');
	is($node->safe_psql('postgres', twins_digest("zheap_twin FOR SYSTEM_TIME AS OF $before")),
		$old_digest, 'nor has their past')
	  if $round == 2;
}

unlike(slurp_file($_->logfile), qr/invalid page/, $_->name . ' finds no damage') for $node, $standby;

done_testing();
