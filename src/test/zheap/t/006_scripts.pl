# Copyright (c) 2026, the pgundo contributors

# Each of scripts/*.sql prints the same on zheap as on heap.  See README.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;
use IPC::Run;
use LikeHeap qw(start_twin_databases is_like_heap);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_twin_databases();

sub run_script
{
	my ($method, $file) = @_;
	my $output;

	$node->safe_psql($method, 'DROP SCHEMA IF EXISTS work CASCADE; CREATE SCHEMA work');
	IPC::Run::run(
		[
			'psql', '--no-psqlrc', '--echo-all', '--no-align',
			'--dbname' => $node->connstr($method),
			'--file' => $file,
			'--command' => 'SELECT pg_stat_force_next_flush()'
		],
		'>&' => \$output) or die "psql failed on $method: $output";
	print $output if $method eq 'heap';
	return $output;
}

for my $file (glob 'scripts/*.sql')
{
	my @lines = split /\n/, slurp_file($file);
	my $heap = run_script('heap', $file);

	is( join(' ', $heap =~ /^psql:\S+:(\d+): ERROR:/mg),
		join(' ', grep { $lines[ $_ - 1 ] =~ /-- fails$/ } 1 .. @lines),
		"$file: the marked lines fail, and no others");
	is_like_heap(run_script('zheap', $file), $heap, "$file: zheap is like heap");

	for my $table (map { /^-- in place: (.*)/ ? split(' ', $1) : () } @lines)
	{
		is( $node->safe_psql(
				'zheap', qq{
SELECT n_tup_inplace_upd > 0, n_tup_moved_no_room, n_tup_moved_indexed
FROM pg_stat_zheap_tables WHERE relid = '$table'::regclass}),
			't|0|0',
			"$file: $table is updated in place");
	}
}

done_testing();
