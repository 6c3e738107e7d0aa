# A table is converted there and back under writers. See bench/run for the form
# of these experiments.
package Bench::Convert;

use strict;
use warnings FATAL => 'all';

use Bench::Trial;
use File::Temp;
use Fork::Util qw(read_file);
use List::Util qw(max);

# A setting of no meaning to the server, which tells the sides apart
use constant SIDE => 'bench.convert';

use constant CLIENTS => 8;

# The lock keeps two clients from changing the tables in different orders.
sub writer_script
{
	my ($rows) = @_;
	my $change = <<'END';
UPDATE TBL SET balance = balance + 1, touched = :now WHERE id = :id;
DELETE FROM TBL WHERE id = :id AND :id % 10 = 0;
INSERT INTO TBL SELECT :id, 0, 0, :now, 'new' WHERE :id % 20 = 0 ON CONFLICT DO NOTHING;
END
	my $script = File::Temp->new;

	print {$script} "\\set id random(1, $rows)\n\\set now random(1, 1000000)\n",
	  "BEGIN;\nSELECT pg_advisory_xact_lock(:id);\n", (map { $change =~ s/TBL/$_/gr } qw(t twin)), "COMMIT;\n"
	  and close $script
	  or die "could not write a script: $!\n";
	return $script;
}

# Returns the longest transaction's milliseconds, and what $action does.
sub under_writers
{
	my ($rows, $action) = @_;
	my $script = writer_script($rows);
	my $logs = File::Temp->newdir;
	my $pid = open my $report, '-|', qw(pgbench --no-vacuum --protocol=prepared --time=86400),
	  qw(--log --aggregate-interval=1), '--client=' . CLIENTS, "--log-prefix=$logs/log", "--file=$script",
	  Bench::Trial::DATABASE
	  or die "could not run pgbench: $!\n";

	sleep 2;
	my @results = eval { $action->() };
	my $error = $@;

	# To pgbench, that is the end of its time.
	kill 'ALRM', $pid;
	() = readline $report;
	close $report or die "a writer has failed\n";
	die $error if $error;
	return (max(map { (split)[5] } map { split /\n/, read_file($_) } glob "$logs/log*") / 1000, @results);
}

sub there_and_back
{
	my ($trial) = @_;
	my $db = $trial->db;
	my $rows = $trial->rows(1e7);
	my $how = $db->run('SHOW ' . SIDE) eq 'concurrently' ? 'CONCURRENTLY' : '';

	$db->run(
		"CREATE TABLE $_ USING heap AS SELECT id, id % 1000 AS branch, 0 AS balance, 0 AS touched,
		 md5(id::text) AS note FROM generate_series(1, $rows) id;
		 ALTER TABLE $_ ADD PRIMARY KEY (id); VACUUM ANALYZE $_") for qw(t twin);
	$db->run('CREATE INDEX ON t (branch); CREATE INDEX ON t (touched); CHECKPOINT');

	my ($longest, $there, $back) = under_writers($rows,
		sub { map { $db->seconds("ALTER TABLE t SET ACCESS METHOD $_ $how") } qw(zheap heap) });
	my ($digest, $twin) =
	  map { $db->run("SELECT count(*), sum(hashtextextended(r::text, 0)) FROM $_ r") } qw(t twin);

	$digest eq $twin or die "the table differs from its twin\n";
	return ('to zheap, s' => $there, 'to heap, s' => $back, 'longest transaction, ms' => $longest);
}

sub experiments
{
	return { name => 'convert', run => \&there_and_back, once => 1 };
}

1;
