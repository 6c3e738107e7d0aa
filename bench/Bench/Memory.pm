# How much private memory a backend needs for statements over many rows. See
# bench/run for the form of an experiment.
package Bench::Memory;

use strict;
use warnings FATAL => 'all';

use Fork::Util qw(read_file);
use List::Util qw(max);

# Page at a time and row at a time, all in one transaction.
my @statements = (
	'INSERT INTO t SELECT generate_series(1, :rows), 0',
	'UPDATE t SET b = b + 1',
	'SAVEPOINT s; UPDATE t SET b = (SELECT 2); ROLLBACK TO s',
	'SELECT count(*) FROM (SELECT FROM t FOR UPDATE) locked',
	'DELETE FROM t');

# The kernel keeps no peak that leaves out shared memory, so take samples.
sub peak_mb
{
	my ($trial, $rows) = @_;
	my $db = $trial->new_session;
	my $status = '/proc/' . $db->run('SELECT pg_backend_pid()') . '/status';
	my $peak = 0;

	-r $status or die "this needs Linux's /proc\n";
	$db->run("\\set rows $rows\nCREATE TABLE t (a int, b int); BEGIN");
	$db->run($_, sub { $peak = max($peak, read_file($status) =~ /^RssAnon:\s*(\d+)/m) })
	  for @statements;
	$db->run('COMMIT; DROP TABLE t');
	return $peak / 1024;
}

sub memory
{
	my ($trial) = @_;
	return (
		'with a tenth of the rows, MB' => peak_mb($trial, $trial->rows(1e6)),
		'with all rows, MB' => peak_mb($trial, $trial->rows(1e7)));
}

sub experiments
{
	return { name => 'memory', run => \&memory, once => 1 };
}

1;
