# A job queue over a long time. Heap has autovacuum, and zheap has not. See
# bench/run for the form of these experiments.
package Bench::Jobs;

use strict;
use warnings FATAL => 'all';

use Bench::Pgbench;
use Bench::Session;
use Bench::Table qw(median);
use File::Temp;
use List::Util qw(max pairs);

use constant { SECONDS => 1200, JOBS => 10_000, RATE => 300, CLIENTS => 4 };

my $next_job = "SELECT id FROM job WHERE state = 'new' ORDER BY id LIMIT 1";
my $add_job = "INSERT INTO job (state, payload) SELECT 'new', repeat('x', 5000)";
my $worker = <<"END";
UPDATE job SET state = 'run' WHERE id = ($next_job FOR UPDATE SKIP LOCKED) RETURNING id \\gset
DELETE FROM job WHERE id = :id;
$add_job;
END

sub create_queue
{
	my ($db) = @_;
	my $autovacuum = $db->run('SHOW default_table_access_method') eq 'heap' ? 'on' : 'off';

	$db->run(
		"CREATE TABLE job (id bigserial PRIMARY KEY, state text, payload text STORAGE EXTERNAL)
		 WITH (autovacuum_enabled = $autovacuum, toast.autovacuum_enabled = $autovacuum);
		 CREATE INDEX ON job (id) WHERE state = 'new';
		 $add_job FROM generate_series(1, ${\ JOBS}); ANALYZE job");
	return;
}

sub sample
{
	my ($db) = @_;
	my $size = sub {
		$db->run("SELECT $_[0](oid) + $_[0](reltoastrelid) FROM pg_class WHERE relname = 'job'")
		  / Bench::Session::MB;
	};
	my ($milliseconds) = $db->run("EXPLAIN (ANALYZE, TIMING off) $next_job") =~ /Execution Time: ([\d.]+)/;

	return (
		'table and TOAST, MB' => $size->('pg_relation_size'),
		'indexes, MB' => $size->('pg_indexes_size'),
		'finding a job, us' => 1000 * $milliseconds);
}

sub median_between
{
	my ($points, $from, $to) = @_;
	return median(map { $_->[1] } grep { $_->[0] > $from && $_->[0] <= $to } @$points);
}

# With $held, a snapshot stays open for the second quarter of the run.
sub run_queue
{
	my ($trial, $held) = @_;
	my $seconds = max(8, $trial->rows(SECONDS));
	my $script = File::Temp->new;
	my $holder = $trial->new_session;
	my $holding = 0;

	create_queue($trial->db);
	print {$script} $worker and close $script or die "could not write a script: $!\n";
	my $on_progress = sub {
		my ($elapsed) = @_;
		my $hold = $held && $elapsed >= $seconds / 4 && $elapsed < $seconds / 2 ? 1 : 0;

		$holder->run($hold ? 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1' : 'COMMIT')
		  if $hold != $holding;
		$holding = $hold;
		push @{ $trial->series($_->key) }, [ $elapsed, $_->value ] for pairs sample($trial->db);
	};
	Bench::Pgbench::pgbench($on_progress, qw(--no-vacuum --protocol=prepared --progress=1),
		'--client=' . CLIENTS, '--rate=' . RATE, "--time=$seconds", "--file=$script");

	return map {
		(   "first quarter: $_" => median_between($trial->series($_), 0, $seconds / 4),
			"third quarter: $_" => median_between($trial->series($_), $seconds / 2, $seconds * 3 / 4),
			"last quarter: $_" => median_between($trial->series($_), $seconds * 3 / 4, $seconds))
	} $trial->series_names;
}

sub experiments
{
	return (
		{ name => 'jobs', run => sub { run_queue($_[0], 0) }, once => 1 },
		{ name => 'jobs-held', run => sub { run_queue($_[0], 1) }, once => 1 });
}

1;
