# Portions Copyright (c) 2026, the pgundo contributors

# A cancel can interrupt the closing of a file, which is then closed again.
# The files of a process share dictionaries and write buffers, and none of the
# others, open or yet to come, must suffer.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
work_mem = 256kB
max_parallel_workers_per_gather = 0
enable_mergejoin = off
log_temp_files = 0
});
$node->start;

# These rows are many and repetitive enough for zstd to get a dictionary.
$node->safe_psql(
	'postgres', q{
CREATE EXTENSION test_temp_compression;
CREATE TABLE t AS SELECT id, repeat(md5(id::text), 30) AS body FROM generate_series(1, 5000) id;
ANALYZE t;
CREATE FUNCTION digest_of(c refcursor) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  r record;
  digest text := '';
BEGIN
  LOOP
    FETCH c INTO r;
    EXIT WHEN NOT FOUND;
    digest := md5(digest || r::text);
  END LOOP;
  CLOSE c;
  RETURN digest;
END $$;
});
my @methods = split /\n/, $node->safe_psql('postgres', 'TABLE temp_methods');

my $declare = 'DECLARE c CURSOR WITH HOLD FOR TABLE t';
my $fetch = q{SELECT digest_of('c')};
my $sort = 'SELECT count(*) FROM (TABLE t ORDER BY body OFFSET 0)';
my $join = 'SELECT count(a.body || b.body) FROM t a JOIN t b USING (id)';
my $digest = $node->safe_psql('postgres', "$declare; $fetch");

# Each ends in the statement that is canceled.
my %victims = (
	'a sort' => "SELECT cancel_at_close(0); $sort",
	'a batch of a join' => "SELECT cancel_at_close(3); $join",
	'a held cursor' =>
	  'DECLARE v CURSOR WITH HOLD FOR TABLE t; SELECT cancel_at_close(0); CLOSE v',
	'a shared file' =>
	  'SELECT cancel_at_close(0); SELECT buffile_model(3, 100)');

sub survives
{
	my ($method, $script, $name) = @_;
	my (undef, $output, $errors) = $node->psql(
		'postgres', "SET temp_file_compression = $method; $script; $fetch;
		SELECT used_bytes < 8192 FROM pg_backend_memory_contexts
		WHERE name = 'Temporary file write buffers'",
		on_error_stop => 0);

	like(
		$errors,
		qr/\A[^\n]*ERROR:  canceling statement due to user request\z/,
		"$method, $name: the cancel is the only error");
	like($output, qr/^$digest\nt\z/m,
		"$method, $name: the rows are right, and no buffer is left");
	return;
}

for my $method (@methods)
{
	for my $victim (sort keys %victims)
	{
		survives(
			$method,
			"$declare; $victims{$victim}",
			"$victim, with a file open");
		survives(
			$method,
			"$victims{$victim}; $declare; $sort",
			"$victim, before other files");
	}
}

is(scalar(() = glob($node->data_dir . '/base/pgsql_tmp/*')),
	0, 'no file is left');

done_testing();
