# Portions Copyright (c) 2026, the pgundo contributors

# A spill that goes wrong gives a clear error, and leaves nothing behind.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
work_mem = 64kB
max_parallel_workers_per_gather = 0
enable_mergejoin = off
autovacuum = off
});
$node->start;
$node->safe_psql(
	'postgres', q{
CREATE EXTENSION test_temp_compression;
CREATE TABLE t AS
  SELECT id, repeat(hashint4(id)::text, 20) AS body FROM generate_series(1, 20000) id;
VACUUM FREEZE ANALYZE;
});
my @methods = split /\n/, $node->safe_psql('postgres', 'TABLE temp_methods');

my $sort = 'SELECT count(*) FROM (TABLE t ORDER BY body OFFSET 0)';
my $join = 'SELECT count(a.body || b.body) FROM t a JOIN t b USING (id)';

sub temp_files
{
	my @files = glob($node->data_dir . '/base/pgsql_tmp/*');
	return @files;
}

sub connect_with
{
	my ($method) = @_;
	my $session = $node->background_psql('postgres', on_error_stop => 0);

	$session->query_safe("SET temp_file_compression = $method");
	return $session;
}

sub fails_like
{
	my ($session, $sql, $error, $name) = @_;

	$session->query($sql);
	like($session->{stderr}, $error, $name);
	$session->{stderr} = '';
	return;
}

sub test_limit
{
	my ($method) = @_;
	my $session = connect_with($method);

	$session->query_safe("SET temp_file_limit = '2MB'");
	is($session->query_safe($sort), 20000, "$method: limit counts stored bytes");
	fails_like(
		$session,
		"BEGIN; SET LOCAL temp_file_compression = none; $sort; ROLLBACK",
		qr/exceeds "temp_file_limit"/,
		"$method: the same is too much uncompressed");

	$session->query_safe("SET temp_file_limit = '100kB'");
	fails_like($session, $_, qr/exceeds "temp_file_limit"/,
		"$method: limit is enforced")
	  for ($sort, $join);
	is(temp_files(), 0, "$method: limit leaves no file");
	$session->quit;
	return;
}

sub test_full_disk
{
	my ($method) = @_;
	my $session = connect_with($method);

	# The limit holds for the log too, so keep this session out of it.
	$session->query_safe(
		'SET log_statement = none; SET log_min_messages = fatal');
	$session->query_safe("$sort; SELECT limit_file_size(100000)");
	fails_like(
		$session, $sort,
		qr/could not write to file ".*pgsql_tmp/,
		"$method: full disk is reported");
	is(temp_files(), 0, "$method: full disk leaves no file");
	$session->quit;
	return;
}

sub test_cancel
{
	my ($method) = @_;
	my $session = connect_with($method);

	fails_like(
		$session, q{
		SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(180)
		FROM (SELECT * FROM t a JOIN t b USING (id) ORDER BY a.body, b.body OFFSET 0)},
		qr/canceling statement/,
		"$method: canceled while files are open");
	is(temp_files(), 0, "$method: cancel leaves no file");
	$session->quit;
	return;
}

sub test_subtransactions
{
	my ($method) = @_;
	my $session = connect_with($method);
	my $fail_often = q{
		DO $$ BEGIN FOR i IN 1 .. 10 LOOP BEGIN
		  PERFORM 1 / (id - id)
		  FROM (SELECT * FROM t a JOIN t b USING (id) WHERE id < 3000
		        ORDER BY a.body, b.body OFFSET 0);
		  RAISE 'no error';
		EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$;
		SELECT sum(used_bytes) FROM pg_backend_memory_contexts};

	$session->query_safe("BEGIN; $fail_often");
	my $before = $session->query_safe($fail_often);
	my $after = $session->query_safe($fail_often);

	cmp_ok($after - $before, '<', 8192,
		"$method: failed subtransactions leave no memory");
	is(temp_files(), 0, "$method: failed subtransactions leave no file");
	$session->quit;
	return;
}

sub test_damage
{
	my ($method, $name, $damage) = @_;
	my $session = connect_with($method);

	$session->query_safe('DECLARE c CURSOR WITH HOLD FOR TABLE t');
	my ($path) = temp_files();
	my ($file_name) = $path =~ m{([^/]+)$};
	$damage->($path);

	fails_like(
		$session,
		"\\set VERBOSITY verbose\nMOVE ALL c",
		qr/XX001: compressed temporary file ".*\Q$file_name\E" is corrupt/,
		"$method: $name file is reported");
	$session->query_safe('CLOSE c');
	is(temp_files(), 0, "$method: $name file is removed");
	$session->quit;
	return;
}

sub overwrite_middle
{
	my ($path) = @_;

	open my $file, '+<:raw', $path or die "could not open $path: $!";
	seek $file, (-s $path) / 2, 0 or die "could not seek in $path: $!";
	print $file 'damaged';
	close $file or die "could not write $path: $!";
	return;
}

sub cut_in_half
{
	my ($path) = @_;

	truncate $path, (-s $path) / 2 or die "could not truncate $path: $!";
	return;
}

for my $method (@methods)
{
	test_limit($method);
	test_full_disk($method) unless $windows_os;
	test_cancel($method);
	test_subtransactions($method);
	test_damage($method, 'overwritten', \&overwrite_middle);
	test_damage($method, 'truncated', \&cut_in_half);
}

done_testing();
