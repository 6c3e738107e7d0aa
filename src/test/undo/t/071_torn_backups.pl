# Portions Copyright (c) 2026, the pgundo contributors

# Backups and pg_rewind copy pages while they are written.  Recovery mends those
# without images, also if it is itself cut short.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::RecursiveCopy;
use PostgreSQL::Test::Utils;
use Test::More;
use TornPages;
use UndoTest;

sub finish_segment
{
	my ($node) = @_;
	my $segment = $node->safe_psql('postgres', 'SELECT pg_walfile_name(pg_switch_wal())');

	wait_until($node, "last_archived_wal >= '$segment' FROM pg_stat_archiver");
	return $segment;
}

sub has_no_damage
{
	my ($node) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	unlike(slurp_file($node->logfile), qr/invalid page/, $node->name . ' finds no damage');
	return;
}

foreach my $checksums (1, 0)
{
	# A backup makes images due even where they otherwise are not.
	my $primary = start_with_twins(
		"primary_$checksums",
		has_archiving => 1,
		no_data_checksums => !$checksums,
		conf => "summarize_wal = on\nwal_log_hints = on\n"
		  . ($checksums ? '' : 'full_page_writes = off'));
	my $backup = $primary->backup_dir . '/torn';

	# Each sector is copied at a time of its own.
	my $session = $primary->background_psql('postgres');
	$session->query_safe("SELECT pg_backup_start('torn', true)");
	PostgreSQL::Test::RecursiveCopy::copypath($primary->data_dir, $backup,
		filterfn => sub { $_[0] !~ m{^(postmaster\.pid|pg_wal/.+)$} });
	chmod 0700, $backup or die "$backup: $!";
	my @states = states_through($primary, small_changes(1));

	# A new file makes redo replay the bytes that it has postponed.
	$primary->safe_psql('postgres', 'CREATE TABLE halfway ()');
	my $halfway = finish_segment($primary);
	push @states, states_through($primary, small_changes(2));
	append_to_file("$backup/backup_label",
		$session->query_safe('SELECT labelfile FROM pg_backup_stop(false)'));
	$session->quit;
	write_state($backup, $states[-1]);
	tear($backup, @states);

	my $digest = twins_match($primary, 'the primary');
	$primary->safe_psql('postgres',
		"SELECT pg_create_restore_point('target');" . join '', small_changes(3));
	finish_segment($primary);

	# With half of the WAL and few buffers, redo writes pages that are not whole.
	my $restored = PostgreSQL::Test::Cluster->new("restored_$checksums");
	my $archive = $primary->archive_dir;
	my @later = grep { /^[0-9A-F]{24}$/ && $_ gt $halfway } slurp_dir($archive);
	rename "$archive/$_", "$archive/$_.held" or die "$_: $!" for @later;
	$restored->init_from_backup($primary, 'torn', has_restoring => 1);
	$restored->append_conf(
		'postgresql.conf', q(
archive_mode = off
hot_standby = off
shared_buffers = 512kB
recovery_target_name = 'target'
recovery_target_action = promote));
	$restored->start;
	$restored->wait_for_log(qr/waiting for WAL to become available/);
	$restored->stop('immediate');
	cmp_ok(scalar broken_blocks(read_state($restored->data_dir)),
		'>=', 10, 'recovery has left broken pages');

	tear($restored->data_dir, read_state($backup));
	rename "$archive/$_.held", "$archive/$_" or die "$_: $!" for @later;
	$restored->start;
	$restored->wait_for_log(qr/ready to accept connections/);
	is(settled_twins_match($restored, 'after a crash in recovery'),
		$digest, 'the backup is restored to the target');
	has_no_damage($restored);
	$restored->stop;
	$restored->command_ok([ 'pg_checksums', '--pgdata' => $restored->data_dir ],
		'all pages have their checksums')
	  if $checksums;

	# An incremental backup finds the blocks that were logged as bytes.
	reconfigure($primary, 'full_page_writes', 'on');
	$primary->backup('full');
	$primary->safe_psql('postgres', twins('UPDATE twin SET n = 7 WHERE id % 1999 = 0'));
	$primary->backup('increment',
		backup_options => [ '--incremental' => $primary->backup_dir . '/full/backup_manifest' ]);
	ok(-f $primary->backup_dir . '/increment/' . table_file() =~ s{(\d+)$}{INCREMENTAL.$1}r,
		'the backup has only some blocks');
	my $standby = PostgreSQL::Test::Cluster->new("standby_$checksums");
	$standby->init_from_backup($primary, 'increment',
		combine_with_prior => ['full'], has_streaming => 1);
	$standby->append_conf('postgresql.conf', 'archive_mode = off');
	$standby->start;
	$primary->wait_for_replay_catchup($standby);
	twins_match($standby, 'a standby from an incremental backup');

	# A standby's power is cut, with two checkpoints since its restartpoint.
	@states = flushed_state($standby);
	foreach my $sql (small_changes(4), 'CHECKPOINT', small_changes(5), 'CHECKPOINT')
	{
		$primary->safe_psql('postgres', $sql);
		insert_lsn($primary);
		$primary->wait_for_replay_catchup($standby);
		push @states, flushed_state($standby);
	}
	$standby->stop('immediate');
	tear($standby->data_dir, @states);
	$standby->start;
	twins_match($standby, 'a standby, as soon as it is consistent');

	# The two part ways, and one is rewound while the other writes.
	$standby->safe_psql('postgres', 'CHECKPOINT');
	$primary->safe_psql('postgres', (small_changes(6))[0]);
	$primary->wait_for_replay_catchup($standby);
	$standby->promote;
	$primary->safe_psql('postgres', join '', small_changes(7));
	$primary->stop;
	@states = states_through($standby, small_changes(8));
	command_ok(
		[
			'pg_rewind', '--no-sync',
			'--target-pgdata' => $primary->data_dir,
			'--source-server' => $standby->connstr('postgres')
		],
		'pg_rewind');
	tear($primary->data_dir, @states);
	$primary->append_conf('postgresql.conf', 'port = ' . $primary->port);
	$primary->enable_streaming($standby);
	$primary->start;
	$standby->wait_for_replay_catchup($primary);
	is(twins_match($primary, 'the rewound server'),
		twins_match($standby, 'the promoted one'), 'they agree');
	has_no_damage($_) for $primary, $standby;
	$_->stop for $primary, $standby;
}

done_testing();
