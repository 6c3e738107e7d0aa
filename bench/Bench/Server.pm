# Controls and observes the throw-away server that config/with-server started.
package Bench::Server;

use strict;
use warnings FATAL => 'all';

use Bench::Session;
use Exporter qw(import);
use File::Find qw(find);
use Fork::Util qw(read_file);
use List::Util qw(min);
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(memory_mb restart_server undo_mb await_undo_discard
  release_snapshot evict_from_kernel_cache crash_and_recover_cold);

$ENV{PG_CTL} or die "error: run this through \"make demo\" or \"make bench\"\n";

sub memory_mb
{
	my ($pages, $size) = map { scalar qx{getconf $_} } qw(_PHYS_PAGES PAGESIZE);
	return int($pages * $size / Bench::Session::MB);
}

# Data stays in memory, and no checkpoint or JIT compilation lands at random.
my %base_settings = (
	shared_buffers => min(2048, int(memory_mb() / 4)) . 'MB',
	max_wal_size => '30GB',
	checkpoint_timeout => '1h',
	synchronous_commit => 'off',
	max_parallel_workers_per_gather => 0,
	autovacuum_naptime => '10s',
	client_min_messages => 'warning',
	jit => 'off');

# Restart with the base settings, overridden by the given ones.
sub restart_server
{
	my (%overrides) = @_;
	my %settings = (%base_settings, %overrides);

	Bench::Session->new->run(join ';', 'ALTER SYSTEM RESET ALL',
		map { "ALTER SYSTEM SET $_ = '$settings{$_}'" } keys %settings);
	system($ENV{PG_CTL}, qw(restart --silent --timeout=600)) == 0
	  or die "the server did not restart\n";
	return;
}

sub undo_mb
{
	my $directory = "$ENV{PGDATA}/base/undo";
	my $bytes = 0;

	# Files can be discarded while we look.
	find(sub { $bytes += -s _ if -f }, $directory) if -d $directory;
	return $bytes / Bench::Session::MB;
}

# Wait until rollbacks are over and undo has stopped shrinking, so that the
# next measurement is not charged for them.
sub await_undo_discard
{
	my $monitor = Bench::Session->new;
	my ($size, $quiet_since, $deadline) = (undo_mb(), time, time + 600);

	while ($size > 0 && time < $quiet_since + 2.5)
	{
		die "undo was not discarded in 10 minutes\n" if time > $deadline;
		sleep 0.1;
		my $rollbacks = $monitor->run(
			"SELECT count(*) FROM pg_stat_activity
			 WHERE backend_type = 'undo apply worker'
			   AND wait_event_type IS DISTINCT FROM 'Activity'");
		($size, $quiet_since) = (undo_mb(), time) if $rollbacks || undo_mb() != $size;
	}
	return;
}

# End a session's transaction, and return the figures of the undo that it held.
sub release_snapshot
{
	my ($holder) = @_;
	my $held = undo_mb();

	$holder->run('COMMIT');
	sleep 5;
	return ('undo held, MB' => $held, 'undo 5 s after release, MB' => undo_mb());
}

# Drop a file's clean pages from the kernel's cache. Needs GNU dd.
sub evict_file
{
	my ($file) = @_;
	system('dd', "if=$file", qw(iflag=nocache count=0 status=none)) == 0
	  or die "could not evict $file\n";
	return;
}

sub evict_from_kernel_cache
{
	my ($relation_path) = @_;
	evict_file($_) for glob "$ENV{PGDATA}/$relation_path*";
	return;
}

# Crash the server, and start it with its larger files out of the kernel's cache.
# Returns what it has logged since. Needs GNU sync and dd.
sub crash_and_recover_cold
{
	my $log = "$ENV{PGDATA}/../server.log";

	system($ENV{PG_CTL}, qw(stop --silent --mode=immediate)) == 0
	  or die "the server did not stop\n";
	system('sync', '--file-system', $ENV{PGDATA}) == 0 or die "could not sync\n";
	find({ no_chdir => 1, wanted => sub { evict_file($_) if -f && -s _ > 65536 } }, $ENV{PGDATA});

	my $logged = -s $log;
	system($ENV{PG_CTL}, qw(start --silent --timeout=600)) == 0
	  or die "the server did not recover\n";
	return substr read_file($log), $logged;
}

1;
