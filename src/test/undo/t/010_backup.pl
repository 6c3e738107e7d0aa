# Portions Copyright (c) 2026, the pgundo contributors

# Full and incremental backups, and point-in-time recovery.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node(
	'main',
	allows_streaming => 1,
	has_archiving => 1,
	conf => 'summarize_wal = on');
my $backups = $node->backup_dir;
create_twins($node);

sub restore
{
	my ($name, $backup, $conf, %options) = @_;
	my $copy = PostgreSQL::Test::Cluster->new($name);

	$copy->init_from_backup($node, $backup, %options);
	$copy->append_conf('postgresql.conf', "archive_mode = off\n$conf");
	$copy->start;
	wait_until($copy, 'NOT pg_is_in_recovery()');
	my $digest = settled_twins_match($copy, "$name: the tables agree");
	misses_no_undo($copy);
	$copy->stop;
	return $digest;
}

# The transaction spans both backups, so each needs its undo.
my $writer = open_transaction($node,
		changes(1)
	  . 'CREATE UNLOGGED TABLE u USING zheap AS SELECT 1 n; UPDATE u SET n = 2;'
	  . 'CREATE TEMPORARY TABLE t USING zheap AS SELECT 1 n; UPDATE t SET n = 2');
my $loaded = twins_match($node, 'before the backups');
$node->backup('full');
command_ok([ 'pg_verifybackup', "$backups/full" ], 'pg_verifybackup');
is(scalar(grep { /^[ut]/ } slurp_dir("$backups/full/base/undo")),
	0, 'unlogged and temporary undo is left out');
is(restore('from_full', 'full', ''), $loaded, 'a full backup');

$writer->query_safe(changes(2) . 'COMMIT; BEGIN;' . changes(3));
my $committed = twins_match($node, 'between the backups');
$node->backup('incremental',
	backup_options => [ '--incremental', "$backups/full/backup_manifest" ]);
command_ok([ 'pg_verifybackup', "$backups/incremental" ],
	'pg_verifybackup, incremental');
is( restore(
		'combined', 'incremental', '', combine_with_prior => ['full']),
	$committed,
	'pg_combinebackup');

$node->safe_psql('postgres', "SELECT pg_create_restore_point('midway')");
$writer->query_safe('COMMIT');
$writer->quit;
wait_for_discard($node);
$node->safe_psql('postgres', 'SELECT pg_switch_wal()');
is( restore(
		'to_point', 'full',
		"recovery_target_name = midway\nrecovery_target_action = promote",
		has_restoring => 1),
	$committed,
	'recovery to a point inside a transaction');

$writer = open_transaction($node, 'UPDATE zheap_twin SET n = 0');
my $path = $node->safe_psql('postgres',
	"SELECT min(path) FROM pg_stat_undo_logs WHERE state = 'active'");
$node->safe_psql('postgres', 'CHECKPOINT');
overwrite($node, $path, 100, 'damage');
$node->command_checks_all(
	[
		'pg_basebackup', '--no-sync', '--checkpoint=fast',
		"--pgdata=$backups/damaged"
	],
	1,
	[],
	[qr/checksum verification failed in file "\.\/$path", block 0/],
	'pg_basebackup verifies the checksums of undo');
$writer->quit;

done_testing();
