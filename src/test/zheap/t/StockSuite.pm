# Copyright (c) 2026, the pgundo contributors

# Runs one of PostgreSQL's own suites with zheap as the default table access
# method, and holds its output against the expected one.
#
# The rows of a result that the query does not order may come in any order.
# Every other difference must be stored in differences/SUITE/TEST.diff, under a
# line that starts with "#" and gives its reason.  TEST.other is a second outcome,
# where the places of rows depend on timing.

package StockSuite;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(check_stock_suite);

# Sort the rows of each table whose query has no ORDER BY.  Plans stay.
sub normalize
{
	my ($text) = @_;
	my @lines = split /^/m, $text;
	my $query_start = 0;
	my $rule;

	for my $i (0 .. $#lines)
	{
		$rule = $i if $lines[$i] =~ /^-+(\+-+)*$/ && $i > 0 && $lines[$i] ne "--\n";
		next unless $lines[$i] =~ /^\(\d+ rows?\)$/ && defined $rule;

		my $query = join '', @lines[ $query_start .. $rule - 1 ];
		my $statement = substr $query, rindex($query, ';', rindex($query, ';') - 1) + 1;
		if ($statement !~ /order\s+by/i && $lines[ $rule - 1 ] !~ /QUERY PLAN|explain/)
		{
			@lines[ $rule + 1 .. $i - 1 ] = sort @lines[ $rule + 1 .. $i - 1 ];
		}
		$query_start = $i + 1;
		undef $rule;
	}
	return join '', @lines;
}

# The lines that differ, without line numbers, which every release changes.
sub difference
{
	my ($expected, $actual) = @_;
	my @files;

	for my $file ($expected, $actual)
	{
		push @files, "$PostgreSQL::Test::Utils::tmp_check/normalized" . @files;
		unlink $files[-1];
		append_to_file($files[-1], normalize(slurp_file($file)));
	}

	my ($output) = run_command([ 'diff', '-U0', @files ]);
	my @lines = split /\n/, $output;
	splice @lines, 0, 2;
	return join '', map { s/\s+$//r . "\n" } grep { /^[-+]/ } @lines;
}

sub stored_difference
{
	my ($file) = @_;
	return '' unless -e $file;

	my $text = slurp_file($file);
	die "$file must begin with a reason" unless $text =~ /^# \S/;
	return $text =~ s/^#.*\n//mgr;
}

# Some tests have several expected files; any one will do.
sub check_test
{
	my ($suite, $test, $outputdir) = @_;
	my $stored = stored_difference("differences/$suite/$test.diff");
	my $actual = "$outputdir/results/$test.out";

	return fail("$test ran") unless -e $actual;

	my @found = sort { length $a <=> length $b }
	  map { difference($_, $actual) }
	  grep { -e } map { "../$suite/expected/$test$_.out" } '', map { "_$_" } 0 .. 9;

	my %accepted = map { $_ => 1 } '', $stored, stored_difference("differences/$suite/$test.other");
	return pass($test) if grep { $accepted{$_} } @found;

	append_to_file("$outputdir/$test.diff", $found[0]);
	return is($found[0], $stored, $test);
}

sub check_stock_suite
{
	my ($suite, $program, $schedule, @options) = @_;
	my $outputdir = "$PostgreSQL::Test::Utils::tmp_check/$suite";
	my $node = PostgreSQL::Test::Cluster->new($suite);

	# Background work would make plans and the places of new rows vary.
	$node->init;
	$node->append_conf(
		'postgresql.conf', q{
default_table_access_method = zheap
max_connections = 100
max_prepared_transactions = 10
shared_buffers = 128MB
wal_level = replica
log_statement = none
autovacuum_naptime = 1d
undo_discard_delay = 1h
zheap_cleaner = off
});
	$node->start;

	# It fails on any difference, so its status tells nothing.
	mkdir $outputdir;
	run_log(
		[
			$program, '--bindir=', '--host=' . $node->host,
			'--port=' . $node->port, "--inputdir=../$suite",
			"--outputdir=$outputdir", "--schedule=../$suite/$schedule",
			@options
		]);

	my @tests = map { split ' ' } slurp_file("../$suite/$schedule") =~ /^test:(.*)$/mg;
	check_test($suite, $_, $outputdir) for @tests;

	my %scheduled = map { $_ => 1 } @tests;
	is_deeply(
		[ grep { !$scheduled{ basename($_, '.diff') } } glob "differences/$suite/*.diff" ],
		[], 'each stored difference belongs to a test');

	$node->stop;
	return;
}

1;
