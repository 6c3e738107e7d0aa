# A scan of the past against one of the present. See bench/run for their form.
package Bench::Past;

use strict;
use warnings FATAL => 'all';

use List::Util qw(min);

# A setting of no meaning to the server, which tells the sides apart
use constant SIDE => 'bench.read';

my %columns = (narrow => 'a, a AS b', mixed => 'a, a AS b, a AS c, md5(a::text)');

sub scan_after_updates
{
	my ($trial, $columns) = @_;
	my $db = $trial->db;

	$db->run(
		"CREATE TABLE t USING zheap WITH (keep_history, autovacuum_enabled = off) AS
		 SELECT $columns FROM generate_series(1, ${\ $trial->rows(1e6)}) a");
	my ($time, $sum) = map { $db->run($_) } 'SELECT now()', 'SELECT sum(b) FROM t';
	$db->run('UPDATE t SET b = b + 1') for 1 .. 5;

	my $past = "t FOR SYSTEM_TIME AS OF '$time'";
	$db->run("SELECT sum(b) FROM $past") eq $sum or die "the past has other rows\n";

	my $from = $db->run('SHOW ' . SIDE) eq 'past' ? $past : 't';
	my $best_ms = sub {
		my ($aggregate) = @_;
		return 1000 * min(map { $db->seconds("SELECT $aggregate FROM $from") } 1 .. 9);
	};
	return map { ("$_, ms" => $best_ms->($_)) } 'sum(b)', 'count(*)';
}

sub experiments
{
	my @experiments;

	for my $shape (sort keys %columns)
	{
		my $run = sub { scan_after_updates($_[0], $columns{$shape}) };

		push @experiments, { name => "past-$shape", run => $run },
		  { name => "past-$shape-stamped", run => $run, settings => { track_commit_timestamp => 'on' } };
	}
	return @experiments;
}

1;
