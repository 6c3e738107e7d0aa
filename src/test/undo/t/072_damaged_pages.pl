# Portions Copyright (c) 2026, the pgundo contributors

# Damage that is no tear, in pages that have no image in WAL.  It does not stop
# recovery, and is never served.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TornPages;
use UndoTest;

my ($path, @first_ids);

# How each block is damaged.  Only the first rows of a page are ever updated.
my %damage = (
	1 => sub { substr($_[0], page_size() / 2, 1) ^= "\x04" },
	2 => sub { $_[0] = "\0" x page_size() },
	3 => sub { $_[0] = pack 'C*', map { rand 256 } 1 .. page_size() },
	4 => sub { substr($_[0], 12, 4, "\xFF" x 4) });
my @blocks = sort keys %damage;

sub damage
{
	my ($node) = @_;
	my $state = read_state($node->data_dir);

	foreach my $block (@blocks)
	{
		my $page = substr $state, $block * page_size(), page_size();

		$damage{$block}->($page);
		substr $state, $block * page_size(), page_size(), $page;
	}
	write_state($node->data_dir, $state);
	return;
}

sub update_blocks
{
	my ($node, @numbers) = @_;

	$node->safe_psql('postgres', "UPDATE zheap_twin SET n = n + 1 WHERE id = $first_ids[$_]")
	  for @numbers;
	return;
}

sub warned_of
{
	my ($node) = @_;
	my %warned = map { $_ => 1 }
	  slurp_file($node->logfile) =~ /WARNING:  invalid page in block (\d+) of relation "$path"/g;

	return [ sort { $a <=> $b } keys %warned ];
}

sub refuses
{
	my ($node, $name, @numbers) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	foreach my $block (@numbers)
	{
		my (undef, undef, $error) = $node->psql('postgres',
			"SET ignore_checksum_failure = on; SELECT n FROM zheap_twin WHERE id = $first_ids[$block]");

		like($error, qr/ERROR:  invalid page in block $block /, "$name: block $block is refused");
	}
	is($node->safe_psql('postgres', "SELECT count(n) FROM zheap_twin WHERE id = $first_ids[0]"),
		1, "$name: others are served");
	return;
}

foreach my $checksums (1, 0)
{
	my $node = start_with_twins("checksums_$checksums", no_data_checksums => !$checksums);
	$path = table_file();
	@first_ids = split /\n/,
	  $node->safe_psql('postgres',
		'SELECT min(id) FROM zheap_twin GROUP BY (ctid::text::point)[0] ORDER BY 1');

	my $standby = start_standby("standby_$checksums", $node);

	# The standby's pages rot while it runs.
	$node->wait_for_replay_catchup($standby);
	flushed_state($standby);
	damage($standby);
	$node->safe_psql('postgres', 'CHECKPOINT');
	update_blocks($node, 0, @blocks) for 1, 2;
	$node->wait_for_replay_catchup($standby);
	is_deeply(warned_of($standby), \@blocks, 'a standby warns of damage');
	refuses($standby, 'a standby', @blocks);

	$node->safe_psql('postgres', 'CHECKPOINT');
	insert_lsn($node);
	$node->wait_for_replay_catchup($standby);
	$standby->safe_psql('postgres', 'CHECKPOINT');
	$standby->stop('immediate');
	$standby->start;
	refuses($standby, 'past a restartpoint', @blocks);

	# An image mends them.
	reconfigure($node, 'zheap_full_page_images', 'on');
	update_blocks($node, @blocks);
	$node->wait_for_replay_catchup($standby);
	is( $standby->safe_psql('postgres', twins_digest('zheap_twin')),
		$node->safe_psql('postgres', twins_digest('zheap_twin')),
		'images mend the damage');
	$standby->stop;
	reconfigure($node, 'zheap_full_page_images', 'off');

	# In a crash, the file also loses its last page with rows.
	$node->safe_psql('postgres', 'CHECKPOINT');
	flushed_state($node);
	my $last = $#first_ids;
	update_blocks($node, 0, @blocks, $last);
	$node->stop('immediate');
	damage($node);
	truncate $node->data_dir . "/$path", $last * page_size() or die "$path: $!";
	$node->start;
	is_deeply(warned_of($node), [ @blocks, $last ], 'crash recovery warns of damage');
	refuses($node, 'after recovery', @blocks, $last);

	crash($node);
	refuses($node, 'after another crash', @blocks, $last);
	$node->stop;
	is_deeply(
		[ broken_blocks(read_state($node->data_dir)) ],
		[ @blocks, $last ],
		'the pages have got no checksum');
	command_checks_all([ 'pg_checksums', '--pgdata' => $node->data_dir ],
		1, [qr/Bad checksums: +[1-9]/], [qr/block 1:/], 'pg_checksums finds them')
	  if $checksums;

	$node->start;
	my $lost = join ' OR ', map { "id >= $first_ids[$_] AND id < " . ($first_ids[ $_ + 1 ] // 1e9) }
	  @blocks, $last;
	is( $node->safe_psql('postgres', 'SET zero_damaged_pages = on; SELECT count(*) FROM zheap_twin'),
		$node->safe_psql('postgres', "SELECT count(*) FROM heap_twin WHERE NOT ($lost)"),
		'zero_damaged_pages gives up those pages, and no others');
	$node->stop;
}

done_testing();
