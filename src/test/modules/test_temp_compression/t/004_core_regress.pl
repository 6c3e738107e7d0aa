# Portions Copyright (c) 2026, the pgundo contributors

# The core regression tests, with compression and the least work_mem allowed.
# PG_TEST_TEMP_COMPRESSION can name the methods to run them with.

use strict;
use warnings FATAL => 'all';

use File::Basename;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $default_method = check_pg_config('#define USE_LZ4 1') ? 'lz4' : 'pglz';
my $inputdir = '../../regress';

for my $method (split ' ', $ENV{PG_TEST_TEMP_COMPRESSION} || $default_method)
{
	my $outputdir = "$PostgreSQL::Test::Utils::tmp_check/$method";
	my $node = PostgreSQL::Test::Cluster->new($method);

	$node->init;
	$node->append_conf(
		'postgresql.conf', qq{
shared_preload_libraries = test_temp_compression
temp_file_compression = $method
work_mem = 64kB
log_temp_files = 0
log_statement = none
max_prepared_transactions = 10
});
	$node->start;

	command_ok(
		[
			$ENV{PG_REGRESS},
			split(' ', $ENV{EXTRA_REGRESS_OPTS} // ''),
			'--dlpath=' . dirname($ENV{REGRESS_SHLIB}),
			'--bindir=',
			'--host=' . $node->host,
			'--port=' . $node->port,
			"--schedule=$inputdir/parallel_schedule",
			'--max-concurrent-tests=20',
			"--inputdir=$inputdir",
			"--outputdir=$outputdir"
		],
		"regression tests pass with $method");
	diag(slurp_file("$outputdir/regression.diffs"))
	  if -s "$outputdir/regression.diffs";
	$node->stop;

	my $nfiles = () = slurp_file($node->logfile) =~ /, logical size \d+/g;
	note "$nfiles files were compressed";
	cmp_ok($nfiles, '>', 1000, "they did spill with $method");
}

done_testing();
