# Copyright (c) 2026, the pgundo contributors

# pg_amcheck selects zheap tables as it does heap tables.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "autovacuum = off\nzheap_cleaner = off");
$node->start;
$node->safe_psql(
	'postgres', q(
	CREATE EXTENSION amcheck;
	CREATE TABLE z (id int PRIMARY KEY, v text) USING zheap;
	INSERT INTO z SELECT g, repeat('v', 100) FROM generate_series(1, 2000) g));

my @pg_amcheck = ('pg_amcheck', '--exclude-schema' => 'pg_catalog', 'postgres');

$node->command_checks_all(
	[ @pg_amcheck, '--table' => 'z', '--heapallindexed', '--verbose' ],
	0,
	[qr/^$/],
	[
		qr/ zheap table "postgres\.public\.z"/,
		qr/index "postgres\.public\.z_pkey"/,
		qr/ zheap table "postgres\.pg_toast\./
	],
	'a sound table passes, with its index and its toast table');

my $path = $node->data_dir . '/'
  . $node->safe_psql('postgres', "SELECT pg_relation_filepath('z')");
my $block_size = $node->safe_psql('postgres', 'SHOW block_size');

$node->stop;
open my $file, '+<:raw', $path or die "$path: $!";
for my $block (1, 3)
{
	sysseek $file, ($block + 0.5) * $block_size, 0 or die "could not seek: $!";
	syswrite $file, 'damage' or die "$path: $!";
}
close $file;
$node->start;

my $report = qr/zheap table "postgres\.public\.z", block/;
$node->command_checks_all(
	[@pg_amcheck], 2,
	[ qr/$report 1:\s+invalid page/, qr/$report 3:\s+invalid page/ ],
	[], 'each bad checksum is reported by default');
$node->command_checks_all(
	[ @pg_amcheck, '--table' => 'z', '--on-error-stop' ],
	2, [qr/\A$report 1:\n.*\n\z/],
	[], '--on-error-stop reports the first');
$node->command_checks_all(
	[ @pg_amcheck, '--table' => 'z', '--startblock' => 2 ],
	2, [qr/\A$report 3:\n.*\n\z/],
	[], '--startblock passes over the first');
$node->command_checks_all([ @pg_amcheck, '--exclude-table' => 'z' ],
	0, [qr/^$/], [], 'the table can be excluded');

$node->safe_psql('postgres',
	"DROP EXTENSION amcheck; CREATE EXTENSION amcheck VERSION '1.5'");
$node->command_checks_all(
	[ @pg_amcheck, '--table' => 'z' ],
	2, [qr/function public\.verify_zheap\(.* does not exist/],
	[], 'an old amcheck does not let the table pass');

$node->stop;
done_testing();
