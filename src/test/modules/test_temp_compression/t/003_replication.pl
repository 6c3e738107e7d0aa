# Portions Copyright (c) 2026, the pgundo contributors

# The temporary files of logical decoding, logical apply and base backups.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $publisher = PostgreSQL::Test::Cluster->new('publisher');
my $subscriber = PostgreSQL::Test::Cluster->new('subscriber');
$publisher->init(allows_streaming => 'logical');
$subscriber->init;
for my $node ($publisher, $subscriber)
{
	$node->append_conf(
		'postgresql.conf', q{
log_temp_files = 0
logical_decoding_work_mem = 64kB
wal_retrieve_retry_interval = 100ms
});
	$node->start;
	$node->safe_psql('postgres', 'CREATE TABLE t (id int, body text)');
}
$publisher->safe_psql(
	'postgres', q{
CREATE EXTENSION test_temp_compression;
ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
CREATE PUBLICATION p FOR TABLE t;
});
my $connstr = $publisher->connstr . ' dbname=postgres';
$subscriber->safe_psql('postgres',
	"CREATE SUBSCRIPTION s CONNECTION '$connstr' PUBLICATION p WITH (streaming = off)"
);
$subscriber->wait_for_subscription_sync($publisher, 's');

my @methods = split /\n/,
  $publisher->safe_psql('postgres', 'TABLE temp_methods');
my $writer = $publisher->background_psql('postgres');
my $insert = q{INSERT INTO t
  SELECT id, repeat(id::text, 100) FROM generate_series(1001, 3000) id;};

sub set_method
{
	my ($node, $method) = @_;

	$node->safe_psql('postgres',
		"ALTER SYSTEM SET temp_file_compression = $method");
	$node->reload;
	$node->poll_query_until('postgres', 'SHOW temp_file_compression', $method)
	  or die 'timed out waiting for the reload';
	return;
}

# Run SQL in the writer's transaction, and wait until it has been decoded.
sub write_and_decode
{
	my ($sql) = @_;

	$writer->query_safe($sql);
	my $lsn = $publisher->safe_psql('postgres',
		"SELECT pg_logical_emit_message(false, 'flush', '', true)");
	$publisher->wait_for_catchup('s', 'write', $lsn);
	return;
}

sub commit_and_compare
{
	my ($name) = @_;
	my $summary = 'SELECT count(*), sum(hashtext(id || body)) FROM t';

	$writer->query_safe('COMMIT');
	$publisher->wait_for_catchup('s');
	is( $subscriber->safe_psql('postgres', $summary),
		$publisher->safe_psql('postgres', $summary), $name);
	return;
}

sub decoding_files
{
	my @files = glob($publisher->data_dir . '/pg_replslot/s/*.spill');
	return @files;
}

sub set_streaming
{
	my ($mode) = @_;
	my $pid = $publisher->safe_psql('postgres',
		'SELECT pid FROM pg_stat_replication');

	$subscriber->safe_psql('postgres',
		"ALTER SUBSCRIPTION s SET (streaming = $mode)");
	$publisher->poll_query_until('postgres',
		"SELECT pid <> $pid AND state = 'streaming' FROM pg_stat_replication")
	  or die 'timed out waiting for the apply worker to restart';
	return;
}

sub logged_smaller
{
	my ($node, $log_start, $file, $name) = @_;
	my $pattern = qr/$file", size (\d+), logical size (\d+)/;

	$node->wait_for_log($pattern, $log_start);
	my ($stored, $logical) =
	  slurp_file($node->logfile, $log_start) =~ $pattern;
	cmp_ok($stored, '<', $logical / 2, $name);
	return;
}

# The setting changes, and so does the WAL segment, between two spills.
my %decoding_size;
for my $method ('none', @methods)
{
	set_method($publisher, $method);
	write_and_decode("BEGIN; $insert");
	$decoding_size{$method} += -s for decoding_files();

	set_method($publisher, $method eq 'none' ? 'pglz' : 'none');
	write_and_decode(
		qq{$insert SELECT pg_switch_wal(); $insert
		SAVEPOINT a; $insert ROLLBACK TO a; $insert
		INSERT INTO t VALUES (0, repeat('wide', 50000));
		SELECT pg_logical_emit_message(true, 'long', repeat('x', 100000))});
	commit_and_compare("$method: spilled changes are decoded");
}
ok( 0 < $decoding_size{$_} && $decoding_size{$_} < $decoding_size{none} / 2,
	"$_: decoding files are smaller") for @methods;

# The walsender fails, starts again and decodes the transaction afresh.
set_method($publisher, $methods[-1]);
for my $case ([ 100, 'is corrupt at offset' ], [ 0, 'hold only \d+ of' ])
{
	my ($size, $error) = @$case;
	my $log_start = -s $publisher->logfile;

	write_and_decode("SELECT pg_switch_wal(); BEGIN; $insert");
	truncate((decoding_files())[0], $size) or die "could not truncate: $!";
	commit_and_compare("nothing is lost with a file cut to $size bytes");
	ok( $publisher->log_contains(
			qr/ERROR: +compressed temporary files? "pg_replslot.*" $error/,
			$log_start),
		"a file cut to $size bytes is reported");
}

# With this, a parallel apply worker reads the file that the leader wrote.
$subscriber->append_conf('postgresql.conf',
	'debug_logical_replication_streaming = immediate');
for my $mode ('on', 'parallel')
{
	set_streaming($mode);
	for my $method (@methods)
	{
		my $log_start = -s $subscriber->logfile;

		set_method($subscriber, $method);
		write_and_decode("BEGIN; $insert SAVEPOINT a; $insert");
		set_method($subscriber, 'none');
		write_and_decode("SAVEPOINT b; $insert ROLLBACK TO a; $insert");
		commit_and_compare("$method: streaming = $mode is applied");
		logged_smaller($subscriber, $log_start, 'changes.0z',
			"$method: streaming = $mode has a smaller file");
	}
}
$writer->quit;

my $log_start = -s $publisher->logfile;
$publisher->backup('backup');
logged_smaller($publisher, $log_start, 'pgsql_tmp[\d.]+',
	'the backup manifest is compressed');
command_ok([ 'pg_verifybackup', $publisher->backup_dir . '/backup' ],
	'the backup matches its manifest');

done_testing();
