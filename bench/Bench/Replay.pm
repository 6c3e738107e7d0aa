# Crash recovery of scattered updates, with cold caches. See bench/run for the
# form of an experiment.
package Bench::Replay;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(await_undo_discard crash_and_recover_cold);
use List::Util qw(sum);

my %settings = (shared_buffers => '128MB', log_line_prefix => '%n ');

sub seconds_between
{
	my ($log, @messages) = @_;
	my ($start, $end) =
	  map { $log =~ /^([\d.]+) LOG:  \Q$_/m ? $1 : die "the log has no \"$_\"\n" } @messages;
	return $end - $start;
}

sub replay
{
	my ($trial, $published_updates) = @_;
	my ($rows, $updates) = map { $trial->rows($_) } 1e7, $published_updates;
	my $db = $trial->new_session;

	$db->run(
		"CREATE TABLE t USING zheap WITH (autovacuum_enabled = off) AS
		 SELECT id, 0::bigint AS total, repeat('n', 130) AS note FROM generate_series(1, $rows) id;
		 ALTER TABLE t ADD PRIMARY KEY (id)");
	await_undo_discard();
	$db->run('VACUUM ANALYZE t; CHECKPOINT');

	# The last commit flushes the others.
	my (undef, $wal) = $db->seconds_and_wal(
		"DO 'DECLARE target int; BEGIN FOR i IN 1 .. $updates LOOP
			target := 1 + abs(hashint4(i) % $rows);
			UPDATE t SET total = total + 1 WHERE id = target;
			COMMIT;
		 END LOOP; END';
		 SET synchronous_commit = on; CREATE TABLE flushed ()");
	undef $db;

	my $log = crash_and_recover_cold();
	$trial->db->run('SELECT sum(total) FROM t') == $updates or die "recovery has lost updates\n";
	return (
		'WAL, MB' => $wal,
		'redo, s' => seconds_between($log, 'redo starts', 'redo done'),
		'redo CPU, s' => sum($log =~ /redo done .* user: ([\d.]+) s, system: ([\d.]+) s/),
		'recovery, s' => seconds_between($log, 'redo starts', 'database system is ready'));
}

sub experiments
{
	return (
		{ name => 'replay-scattered', run => sub { replay(@_, 2e5) }, settings => \%settings },
		{ name => 'replay-thin', run => sub { replay(@_, 1e4) }, settings => \%settings });
}

1;
