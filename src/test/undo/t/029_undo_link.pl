# Portions Copyright (c) 2026, the pgundo contributors

# base/undo as a symbolic link, in everything that walks the data directory.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

plan skip_all => 'symbolic links and permissions differ on Windows'
  if $windows_os;

my $disks = PostgreSQL::Test::Utils::tempdir;
my $disk_count = 0;

# Returns where the undo of a data directory has gone.
sub move_undo_away
{
	my ($data_dir) = @_;
	my $disk = "$disks/" . ++$disk_count;

	rename "$data_dir/base/undo", $disk or die "rename: $!";
	symlink $disk, "$data_dir/base/undo" or die "symlink: $!";
	return $disk;
}

sub where_undo_is
{
	my $path = shift() . '/base/undo';

	return readlink($path) // (-d $path ? 'in place' : 'missing');
}

my $node = new_node(
	'main',
	allows_streaming => 1,
	conf => "summarize_wal = on\nwal_keep_size = 1GB");
my $backups = $node->backup_dir;
my $disk = move_undo_away($node->data_dir);

$node->start;
create_twins($node);
my $digest = twins_match($node, 'the server works through the link');

# No copy has the right rows unless it has this transaction's undo.
$node->safe_psql('postgres',
	'BEGIN;' . changes(1) . "PREPARE TRANSACTION 'p'; CHECKPOINT");
my $segment =
  $node->safe_psql('postgres', 'SELECT min(path) FROM pg_stat_undo_logs');

sub rolls_back
{
	my ($copy) = @_;
	my $name = $copy->name;

	$copy->safe_psql('postgres', "ROLLBACK PREPARED 'p'");
	is(settled_twins_match($copy, "$name: the tables agree"),
		$digest, "$name: on the rows before the transaction");
	misses_no_undo($copy);
	$copy->stop;
	$copy->clean_node;
	return;
}

sub take_backup
{
	my ($name, @options) = @_;

	$node->command_checks_all(
		[
			'pg_basebackup', '--no-sync', '--checkpoint=fast',
			'--pgdata' => "$backups/$name",
			@options
		],
		0,
		[qr/^$/],
		[qr/^$/],
		"$name: pg_basebackup");
	command_ok([ 'pg_verifybackup', '--no-parse-wal', "$backups/$name" ],
		"$name: pg_verifybackup");
	return;
}

sub restores
{
	my ($backup, %options) = @_;
	my $copy = PostgreSQL::Test::Cluster->new("from_$backup");

	$copy->init_from_backup($node, $backup, %options);
	is(where_undo_is($copy->data_dir), 'in place', "$backup: has no link");
	$copy->start;
	rolls_back($copy);
	return;
}

sub test_backups
{
	take_backup('plain');
	is(where_undo_is("$backups/plain"), 'in place', 'a backup has no link');
	restores('plain');

	take_backup('tar', '--format=tar');
  SKIP:
	{
		skip 'no tar program', 4 unless $ENV{TAR};
		restores('tar', tar_program => $ENV{TAR});
	}

	take_backup($_, '--incremental' => "$backups/plain/backup_manifest")
	  for qw(incremental relinked);
	restores('incremental', combine_with_prior => ['plain']);

	# The backups themselves may be laid out over several disks.
	move_undo_away("$backups/$_") for qw(plain relinked);
	command_ok([ 'pg_verifybackup', "$backups/relinked" ],
		'pg_verifybackup follows the link');
	restores('relinked', combine_with_prior => ['plain']);

	append_to_file("$backups/relinked/$segment", 'damage');
	command_fails_like(
		[ 'pg_verifybackup', "$backups/relinked" ],
		qr/"$segment" has size/,
		'pg_verifybackup finds damage behind the link');
	return;
}

sub test_sizes
{
	my $size = "SELECT pg_tablespace_size('pg_default')";
	my $before = $node->safe_psql('postgres', $size);

	append_to_file("$disk/padding", 'x' x 1_000_000);
	cmp_ok($node->safe_psql('postgres', $size) - $before,
		'>=', 1_000_000, 'pg_tablespace_size() looks behind the link');
	unlink "$disk/padding" or die "unlink: $!";
	return;
}

# The target commits the transaction and discards its undo, and is then
# rewound to its former standby, which still has it prepared.
sub test_rewind
{
	my ($source_kind, @linked) = @_;
	my $name = join '_', $source_kind, @linked;
	my %nodes;

	for my $role (qw(source target))
	{
		$nodes{$role} = PostgreSQL::Test::Cluster->new("${name}_as_$role");
		$nodes{$role}->init_from_backup($node, 'for_rewind');
	}
	my ($source, $target) = @nodes{qw(source target)};
	move_undo_away($nodes{$_}->data_dir) for @linked;
	my $target_undo = where_undo_is($target->data_dir);

	$target->start;
	$source->enable_streaming($target);
	$source->start;
	$target->wait_for_replay_catchup($source);
	$source->promote;
	$source->safe_psql('postgres', 'CHECKPOINT');
	$target->safe_psql('postgres', "COMMIT PREPARED 'p'");
	wait_for_discard($target);
	$target->stop;
	append_to_file($target->data_dir . '/base/undo/stray', 'not in the source');

	$source->stop if $source_kind eq 'local';
	command_ok(
		[
			'pg_rewind', '--no-sync',
			'--target-pgdata' => $target->data_dir,
			$source_kind eq 'local'
			? ('--source-pgdata' => $source->data_dir)
			: ('--source-server' => $source->connstr('postgres'))
		],
		"$name: pg_rewind");
	is(where_undo_is($target->data_dir),
		$target_undo, "$name: the target's undo stays where it was");
	ok(!-e $target->data_dir . '/base/undo/stray',
		"$name: what the source lacks is removed");

	$source->stop if $source_kind eq 'libpq';
	$source->clean_node;
	$target->append_conf('postgresql.conf', 'port = ' . $target->port);
	$target->start;
	rolls_back($target);
	return;
}

sub test_checksums
{
	my @command = ('pg_checksums', '--no-sync', '--pgdata' => $node->data_dir);

	command_ok([ @command, '--disable' ], 'pg_checksums --disable');
	overwrite($node, $segment, 8, pack('S', 0));
	command_ok([ @command, '--enable' ], 'pg_checksums --enable');
	command_ok([ @command, '--check' ], 'which has reached undo');

	my $sound = overwrite($node, $segment, 100, 'damage');
	command_fails_like(
		[ @command, '--check' ],
		qr/checksum verification failed in file ".*$segment", block 0/,
		'pg_checksums finds damage behind the link');
	overwrite($node, $segment, 100, $sound);
	return;
}

# What initdb and crash recovery say about undo while they sync
sub complaints_of_syncing
{
	my ($method) = @_;
	my (undef, $from_initdb) = run_command(
		[ 'initdb', '--sync-only', "--sync-method=$method", $node->data_dir ]);
	my $offset = -s $node->logfile;

	$node->append_conf('postgresql.conf',
		"fsync = on\nrecovery_init_sync_method = $method");
	$node->stop('immediate') if $node->start(fail_ok => 1);
	return ($from_initdb, slurp_file($node->logfile, $offset));
}

# A sync leaves no trace, except where it is refused.
sub test_syncing
{
	$node->start;
	$node->stop('immediate');

	mkdir "$disk/closed", 0 or die "mkdir: $!";
	my ($initdb, $server) = complaints_of_syncing('fsync');
	my $refused = qr/could not open directory ".*base\/undo\/closed"/;
	like($initdb, $refused, 'initdb --sync-only goes through the link');
	like($server, qr/LOG: +$refused/, 'so does crash recovery');
	rmdir "$disk/closed" or die "rmdir: $!";

  SKIP:
	{
		skip 'no syncfs', 2 unless check_pg_config('#define HAVE_SYNCFS 1');

		chmod 0, $disk or die "chmod: $!";
		($initdb, $server) = complaints_of_syncing('syncfs');
		$refused = qr/could not open file ".*base\/undo"/;
		like($initdb, $refused, "initdb syncs the link's file system");
		like($server, qr/LOG: +$refused/, 'so does crash recovery');
		chmod 0700, $disk or die "chmod: $!";
	}
	$node->append_conf('postgresql.conf', 'fsync = off');
	return;
}

# The disk is not mounted.
sub test_dangling_link
{
	my $missing = qr/could not open directory ".*base\/undo"/;

	$node->start;
	rename $disk, "$disk.away" or die "rename: $!";
	$node->command_fails_like(
		[
			'pg_basebackup', '--no-sync', '--checkpoint=fast',
			'--pgdata' => "$backups/dangling"
		],
		$missing,
		'no backup is taken without undo');
	$node->stop('immediate');

	my $offset = -s $node->logfile;
	ok(!$node->start(fail_ok => 1), 'the server does not start without it');
	ok($node->log_contains(qr/FATAL: +$missing/, $offset), 'and says why');
	rename "$disk.away", $disk or die "rename: $!";
	return;
}

test_backups();
test_sizes();

$node->backup('for_rewind');
for my $source_kind (qw(local libpq))
{
	test_rewind($source_kind, @$_) for ['source'], ['target'], [qw(source target)];
}

$node->stop;
test_checksums();
test_syncing();
test_dangling_link();

$node->start;
is(where_undo_is($node->data_dir), $disk, 'the link has outlived all that');
rolls_back($node);

done_testing();
