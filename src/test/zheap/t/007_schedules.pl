# Copyright (c) 2026, the pgundo contributors

# Each schedule in schedules/*.txt gives the same rows, errors and waits on zheap
# as on heap.  See README.

use strict;
use warnings FATAL => 'all';

use File::Basename;
use FindBin;
use lib $FindBin::RealBin;
use IPC::Run;
use LikeHeap qw(start_twin_databases is_like_heap);
use PostgreSQL::Test::Utils;
use Test::More;

my $tester = dirname($ENV{PG_REGRESS}) . '/../isolation/isolationtester';
my $node = start_twin_databases();

# Returns the setup of each round, and the schedules.
sub read_schedules
{
	my ($file) = @_;
	my (%setup, @schedules);
	my $count = 0;

	for my $line (split /\n/, slurp_file($file) =~ s/\n\t+/ /gr)
	{
		next if $line =~ /^(#|$)/;
		if ($line =~ /^(setup|moving): (.*)/)
		{
			$setup{$1} .= "$2; ";
		}
		elsif ($line =~ /^== (.*)/)
		{
			push @schedules, { title => $1, steps => [] };
		}
		else
		{
			my ($session, $sql, $fate) = $line =~ /^([a-z]): (.*?)(?:\s+-- (.*))?$/
			  or die "$file: cannot read \"$line\"";

			$sql =~ s/^SNAPSHOT\b/BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1/;
			push @{ $schedules[-1]{steps} },
			  { name => $session . ++$count, session => $session, sql => $sql, fate => $fate // '' };
		}
	}

	my %rounds = ('in place' => $setup{setup});
	if ($setup{moving})
	{
		$rounds{rekeyed} = $setup{setup} . $setup{moving};
		$rounds{moving} = $setup{setup} . $setup{moving} =~ s/\(v\b/((v + 0)/gr;
	}
	return (\%rounds, @schedules);
}

sub make_spec
{
	my ($setup, @schedules) = @_;
	my $spec = "setup { CREATE SCHEMA work; $setup }\nteardown { DROP SCHEMA work CASCADE }\n";
	my %steps;

	$steps{ $_->{session} } .= "step $_->{name} { $_->{sql} }\n" for map { @{ $_->{steps} } } @schedules;
	$spec .= "session $_\nsetup { RESET ALL }\n$steps{$_}teardown { ROLLBACK }\n" for sort keys %steps;
	$spec .= join(' ', 'permutation', map { $_->{name} } @{ $_->{steps} }) . "\n" for @schedules;
	return $spec;
}

# A notice may be printed before or after its step.  Each session's keep order.
sub notices_last
{
	my ($output) = @_;
	my %notices;

	while ($output =~ s/^((\w): NOTICE:.*\n)//m)
	{
		$notices{$2} .= $1;
	}
	return join '', $output, @notices{ sort keys %notices };
}

# Returns the output of each schedule.
sub run_spec
{
	my ($method, $spec) = @_;
	my ($output, $errors);

	IPC::Run::run([ $tester, $node->connstr($method) ], \$spec, \$output, \$errors)
	  or die "isolationtester failed on $method: $output$errors";
	$output =~ s/^\w: WARNING:  there is no transaction in progress\n//mg;
	print $output if $method eq 'heap';

	my (undef, @outputs) = split /^starting permutation.*$/m, $output;
	return map { notices_last($_) } @outputs;
}

# Which steps waited or failed, in the words of the schedules.
sub fates
{
	my ($output) = @_;
	my (%fates, $step);

	for (split /\n/, $output)
	{
		$step = $1 if /^step (\w+):/;
		push @{ $fates{$step} }, 'waits' if /<waiting \.\.\.>$/;
		push @{ $fates{$step} }, 'fails' if /^ERROR:/;
	}
	return { map { $_ => join ', ', @{ $fates{$_} } } keys %fates };
}

for my $file (glob 'schedules/*.txt')
{
	my ($rounds, @schedules) = read_schedules($file);

	for my $round (sort keys %$rounds)
	{
		my $spec = make_spec($rounds->{$round}, @schedules);
		my @heap = run_spec('heap', $spec);
		my @zheap = run_spec('zheap', $spec);

		for my $i (0 .. $#schedules)
		{
			my $name = "$file, $round: $schedules[$i]{title}";
			my %marked = map { $_->{name} => $_->{fate} } grep { $_->{fate} } @{ $schedules[$i]{steps} };

			is_deeply(fates($heap[$i]), \%marked, "$name: heap goes as marked");
			is_like_heap($zheap[$i], $heap[$i], "$name: zheap is like heap");
		}
	}
}

done_testing();
