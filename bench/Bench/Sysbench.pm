# sysbench's OLTP scripts. See bench/run for the form of an experiment.
package Bench::Sysbench;

use strict;
use warnings FATAL => 'all';

use Bench::Trial;

sub sysbench
{
	my ($trial, @args) = @_;

	open my $from, '-|', 'sysbench', '--db-driver=pgsql', "--pgsql-host=$ENV{PGHOST}",
	  "--pgsql-user=$ENV{PGUSER}", '--pgsql-db=' . Bench::Trial::DATABASE,
	  '--table-size=' . $trial->rows(1e6), '--rand-type=uniform', @args
	  or die "could not run sysbench: $!\n";
	my $output = do { local $/ = undef; <$from> };
	close $from or die $output =~ /(FATAL.*\n)/ ? $1 : $output;
	return $output;
}

sub oltp
{
	my ($trial) = @_;
	my $db = $trial->db;
	my @figures;

	sysbench($trial, qw(oltp_read_write prepare));
	for my $script (qw(oltp_read_write oltp_update_index oltp_update_non_index))
	{
		$db->run('VACUUM ANALYZE; CHECKPOINT');
		my $start = $db->run('SELECT pg_current_wal_insert_lsn()');
		my ($count, $rate) =
		  sysbench($trial, '--threads=8', '--time=' . $trial->seconds, $script, 'run') =~
		  /transactions:\s+(\d+)\s+\(([\d.]+) per sec/;

		push @figures, "$script, us" => 1e6 / $rate,
		  "$script WAL, bytes" => $db->run("SELECT pg_current_wal_insert_lsn() - '$start'") / $count;
	}
	return @figures;
}

sub experiments
{
	return { name => 'sysbench', run => \&oltp };
}

1;
