# Experiments with many short transactions. See bench/run for their form.
package Bench::Pgbench;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(release_snapshot);
use Bench::Trial;
use File::Temp;
use IPC::Open3 qw(open3);

my @tables = qw(pgbench_accounts pgbench_branches pgbench_tellers);

# Run pgbench and return its output. $on_progress gets the time and the rate.
sub pgbench
{
	my ($on_progress, @args) = @_;
	my $pid = open3(my $to, my $from, undef, 'pgbench', @args, Bench::Trial::DATABASE);
	my $output = '';

	while (my $line = <$from>)
	{
		my @progress = $line =~ /^progress: ([\d.]+) s, ([\d.]+) tps/;
		@progress ? $on_progress->(@progress) : ($output .= $line);
	}
	waitpid $pid, 0;
	die $output =~ /(.*error.*\n)/i ? $1 : $output if $?;
	return $output;
}

sub initialize
{
	my ($trial, $published_scale) = @_;
	pgbench(sub { }, qw(--initialize --quiet), '--scale=' . $trial->rows($published_scale));
	$trial->db->run('CHECKPOINT');
	return;
}

# Run a built-in script, or the text of one, and return the mean microseconds
# between two transactions' ends.
sub microseconds
{
	my ($trial, $script, $clients, $on_progress) = @_;
	my $file = File::Temp->new;

	print {$file} $script and close $file or die "could not write a script: $!\n";
	my ($rate) = pgbench(
		$on_progress // sub { },
		qw(--no-vacuum --protocol=prepared --progress=1), "--client=$clients",
		'--time=' . $trial->seconds,
		$script =~ /\n/ ? "--file=$file" : "--builtin=$script") =~ /^tps = ([\d.]+)/m;
	return 1e6 / $rate;
}

sub hold_snapshot
{
	my ($trial) = @_;
	my $holder = $trial->new_session;
	$holder->run('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM pgbench_branches');
	return $holder;
}

sub updates_and_reads
{
	my ($trial) = @_;

	initialize($trial, 100);
	return (
		'accounts, MB' => $trial->db->size('pgbench_accounts'),
		'simple-update, us' => microseconds($trial, 'simple-update', 8),
		'select-only, us' => microseconds($trial, 'select-only', 8),
		'accounts afterwards, MB' => $trial->db->size('pgbench_accounts'));
}

# The first run takes the full-page images.
sub tpcb_wal
{
	my ($trial) = @_;
	my $count = $trial->rows(1e5);
	my $db = $trial->db;
	my @figures;

	for my $keys (0, 1)
	{
		my $start;

		pgbench(sub { }, qw(--initialize --quiet --scale=2), ('--foreign-keys') x $keys);
		for (1 .. 2)
		{
			$start = $db->run('SELECT pg_current_wal_insert_lsn()');
			pgbench(sub { }, qw(--no-vacuum --protocol=prepared), "--transactions=$count");
		}
		push @figures, ($keys ? 'with foreign keys, bytes' : 'transaction, bytes') =>
		  $db->run("SELECT pg_current_wal_insert_lsn() - '$start'") / $count;
	}
	return @figures;
}

sub tpcb_held
{
	my ($trial) = @_;

	initialize($trial, 50);
	my $holder = hold_snapshot($trial);
	return (
		'tables, MB' => $trial->db->size(@tables),
		'transaction, us' => microseconds($trial, 'tpcb-like', 8),
		'tables afterwards, MB' => $trial->db->size(@tables),
		release_snapshot($holder));
}

# With $held, a snapshot stays open for the first half of the run.
sub over_time
{
	my ($trial, $clients, $held) = @_;

	initialize($trial, 100);
	my $holder = $held ? hold_snapshot($trial) : undef;
	my $on_progress = sub {
		my ($elapsed, $rate) = @_;
		push @{ $trial->series('transactions a second') }, [ $elapsed, $rate ];
		undef $holder if $elapsed >= $trial->seconds / 2;
	};
	return (
		'tables, MB' => $trial->db->size(@tables),
		'transaction, us' => microseconds($trial, 'simple-update', $clients, $on_progress),
		'tables afterwards, MB' => $trial->db->size(@tables));
}

sub inserters
{
	my ($trial) = @_;

	$trial->db->run('CREATE TABLE t (client int, n int, at timestamptz)');
	return ('transaction, us' => microseconds($trial, <<'END', 8));
INSERT INTO t SELECT :client_id, n, now() FROM generate_series(1, 10) n;
END
}

# Undo should lose in the next three.

sub half_rolled_back
{
	my ($trial) = @_;
	my $accounts = 100_000 * $trial->rows(100);

	initialize($trial, 100);
	return ('transaction, us' => microseconds($trial, <<"END", 8));
\\set aid random(1, $accounts)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :aid;
INSERT INTO pgbench_history (aid, delta) VALUES (:aid, 1);
\\if :aid % 2
COMMIT;
\\else
ROLLBACK;
\\endif
END
}

sub one_parent
{
	my ($trial) = @_;

	$trial->db->run(
		'CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
		 CREATE TABLE child (parent int REFERENCES parent)');
	return ('transaction, us' =>
		  microseconds($trial, "BEGIN;\nINSERT INTO child VALUES (1);\nCOMMIT;\n", 64));
}

sub small_buffers
{
	my ($trial) = @_;
	return (updates_and_reads($trial),
		'full update, s' => $trial->db->seconds('UPDATE pgbench_accounts SET abalance = abalance + 1'));
}

sub over_time_experiment
{
	my ($synchronous, $held, $clients) = @_;
	return {
		name => "simple-update-sync-$synchronous-$clients-clients" . ($held ? '-held' : ''),
		run => sub { over_time($_[0], $clients, $held) },
		settings => { synchronous_commit => $synchronous },
		once => 1
	};
}

sub experiments
{
	my @over_time;
	for my $synchronous (qw(on off))
	{
		for my $held (0, 1)
		{
			push @over_time, over_time_experiment($synchronous, $held, $_) for 2, 8, 64;
		}
	}
	return (
		{ name => 'pgbench', run => \&updates_and_reads },
		{ name => 'tpcb-wal', run => \&tpcb_wal, once => 1 },
		{ name => 'tpcb-held', run => \&tpcb_held },
		@over_time,
		{ name => 'inserters', run => \&inserters },
		{ name => 'half-rolled-back', run => \&half_rolled_back },
		{ name => 'one-parent', run => \&one_parent, noisy => 1 },
		{
			name => 'small-buffers',
			run => \&small_buffers,
			settings => { shared_buffers => '16MB' }
		});
}

1;
