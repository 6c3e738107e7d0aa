# Experiments that churn a table in rounds, and see how far it grows. See
# bench/run for their form.
package Bench::Bloat;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(await_undo_discard release_snapshot);
use List::Util qw(max);
use Time::HiRes qw(sleep time);

use constant ROUNDS => 30;

my $random_text = "repeat('x', 20 + floor(random() * 101)::int)";

sub live_rows
{
	my ($trial) = @_;
	return $trial->rows(1e6);
}

sub insert_rows
{
	my ($first, $count, $text) = @_;
	$text //= 'md5(id::text)';
	return "INSERT INTO t SELECT id, 0, $text FROM generate_series($first, $first + $count - 1) id";
}

# Create and fill t, and return its size. Takes autovacuum, key and text.
sub load
{
	my ($trial, %option) = @_;
	my $key = $option{key} ? 'PRIMARY KEY' : '';
	my $autovacuum = $option{autovacuum} ? 'on' : 'off';

	$trial->db->run(
		"CREATE TABLE t (id int $key, counter int, note text)
		 WITH (autovacuum_enabled = $autovacuum)");
	$trial->db->run(insert_rows(1, live_rows($trial), $option{text}));
	return $trial->db->size('t');
}

# Run each statement as a round. Rounds start by the clock, so that both sides
# do as many between two visits of autovacuum.
sub run_rounds
{
	my ($trial, @statements) = @_;
	my $next_round = time;

	for my $statement (@statements)
	{
		$trial->db->run($statement);
		sleep max(0, ($next_round += $trial->pause) - time);
	}
	$trial->db->run('SELECT count(*) FROM t') == live_rows($trial)
	  or die "the number of live rows has changed\n";
	return;
}

sub growth
{
	my ($trial, $start) = @_;
	return ('size at start, MB' => $start, 'growth, x' => $trial->db->size('t') / $start);
}

sub run_queue
{
	my ($trial, %option) = @_;
	my $start = load($trial, %option);
	my $rows = live_rows($trial);
	my $tenth = int($rows / 10);

	run_rounds($trial,
		map {
			"DELETE FROM t WHERE id <= $_ * $tenth;"
			  . insert_rows($rows + ($_ - 1) * $tenth + 1, $tenth)
		} 1 .. ROUNDS);
	return growth($trial, $start);
}

sub queue
{
	my ($trial) = @_;
	return run_queue($trial);
}

sub indexed_queue
{
	my ($trial) = @_;
	return (run_queue($trial, key => 1, autovacuum => 1),
		'index, MB' => $trial->db->size('t_pkey'));
}

sub aborted_loads
{
	my ($trial) = @_;
	my $start = load($trial);
	my $rows = live_rows($trial);

	run_rounds($trial, ('BEGIN;' . insert_rows($rows + 1, $rows) . '; ROLLBACK') x 20);
	my @figures = growth($trial, $start);
	await_undo_discard();
	$trial->db->run('VACUUM t');
	return (@figures, 'growth after VACUUM, x' => $trial->db->size('t') / $start);
}

sub changing_lengths
{
	my ($trial) = @_;
	my $update = "UPDATE t SET note = $random_text";

	$trial->db->run('SELECT setseed(0)');
	my $start = load($trial, text => $random_text);
	run_rounds($trial, ($update) x 10);
	my $settled = $trial->db->size('t');
	run_rounds($trial, ($update) x (ROUNDS - 10));
	return (growth($trial, $start),
		'growth after round 10, x' => $trial->db->size('t') / $settled);
}

sub held_snapshot
{
	my ($trial) = @_;
	my $start = load($trial);
	my $holder = $trial->new_session;
	my $query = 'SELECT sum(counter) FROM t';
	my $sum = $holder->run("BEGIN ISOLATION LEVEL REPEATABLE READ; $query");

	run_rounds($trial, ('UPDATE t SET counter = counter + 1') x ROUNDS);
	$holder->run($query) eq $sum or die "the held snapshot sees other rows\n";
	return (growth($trial, $start), release_snapshot($holder));
}

sub experiments
{
	return map { { name => "bloat-$_" =~ tr/_/-/r, run => __PACKAGE__->can($_), once => 1 } }
	  qw(queue indexed_queue aborted_loads changing_lengths held_snapshot);
}

1;
