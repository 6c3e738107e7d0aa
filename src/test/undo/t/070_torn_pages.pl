# Portions Copyright (c) 2026, the pgundo contributors

# Crash recovery from torn pages that have no image in WAL.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TornPages;
use UndoTest;

sub power_cut
{
	my ($node, $name, @states) = @_;
	my $digest = $node->safe_psql('postgres', twins_digest('heap_twin'));

	insert_lsn($node);
	$node->stop('immediate');
	tear($node->data_dir, @states);
	$node->start;
	is(settled_twins_match($node, "$name: the twins match"),
		$digest, 'and have lost nothing');
	$node->safe_psql('postgres', 'CHECKPOINT');
	return;
}

foreach my $checksums (1, 0)
{
	my $node = start_with_twins("checksums_$checksums",
		no_data_checksums => !$checksums);

	$node->safe_psql('postgres', 'CHECKPOINT');
	my $start = insert_lsn($node);
	my @states = states_through($node, small_changes(1));
	wait_for_discard($node);
	my %seen = (image => 0);
	$seen{$_}++ for records_since($node, $start);
	cmp_ok($seen{image}, '<', 15, 'few pages get an image');
	ok($seen{"$_+BYTES"}, "$_ is logged as bytes")
	  for qw(CHANGE REVERT PRUNE CONFIRM VISIBLE);
	power_cut($node, 'small changes', @states);

	# Changes that run over a page's tally must bring an image.
	my %costly = (
		'large changes' => twins('UPDATE twin SET note = md5(note) WHERE length(note) = 32') x 2,
		'many changes' => twins('UPDATE twin SET n = n + 1 WHERE id % 97 = 0') x 70);
	foreach my $name (sort keys %costly)
	{
		$start = insert_lsn($node);
		@states = states_through($node, (small_changes(2))[ 0, 1 ], $costly{$name},
			(small_changes(2))[ 0, 2 ]);
		cmp_ok(scalar(grep { $_ eq 'image' } records_since($node, $start)),
			'>', 100, "$name bring images");
		power_cut($node, $name, @states);
	}

	my $writer = open_transaction($node, join '', (small_changes(3))[ 0 .. 3 ]);
	$node->safe_psql('postgres', 'CHECKPOINT');
	@states = flushed_state($node);
	$writer->quit;
	wait_for_discard($node);
	power_cut($node, 'a rollback', @states, flushed_state($node));

	# Whatever the settings become, bytes are not followed by a plain change.
	foreach my $change ([qw(zheap_full_page_images on off)],
		[qw(full_page_writes off on)])
	{
		my ($setting, $value, $default) = @$change;

		@states = states_through($node, twins('UPDATE twin SET n = n + 1 WHERE id % 3 = 0 OR note = \'new\''));
		reconfigure($node, $setting, $value);
		push @states,
		  states_through($node, twins('UPDATE twin SET n = n * 2 % 1000 WHERE id % 33 = 0'));
		reconfigure($node, $setting, $default);
		power_cut($node, "$setting turned $value", @states);
	}

	# Redo meets pages that are gone, or belong to later rows.
	@states = states_through(
		$node,
		(small_changes(4))[0],
		twins('DELETE FROM twin WHERE id > 9000 OR id < 0 OR note = \'new\''));
	wait_for_discard($node);
	$node->safe_psql('postgres', twins('VACUUM twin'));
	cmp_ok(length flushed_state($node), '<', length $states[0], 'the table shrinks');
	power_cut($node, 'a truncation', @states);

	$node->safe_psql('postgres', (small_changes(5))[0] . 'DROP TABLE zheap_twin');
	crash($node);

	unlike(slurp_file($node->logfile), qr/invalid page/, 'no tear was taken for damage');
	$node->stop;
}

done_testing();
