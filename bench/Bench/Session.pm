# One connection, held open through psql. An SQL error ends it, and is raised.
package Bench::Session;

use strict;
use warnings FATAL => 'all';

use IO::Select;
use IPC::Open3 qw(open3);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

use constant MB => 1024 * 1024;

my $end_marker = '--end of reply--';

sub new
{
	my ($class, $database) = @_;
	my $pid = open3(my $to, my $from, undef,
		qw(psql -XAtq -v ON_ERROR_STOP=1), $database // 'postgres');
	return bless { pid => $pid, to => $to, from => $from }, $class;
}

sub DESTROY
{
	my ($self) = @_;
	local $? = 0;
	close $self->{to};
	waitpid $self->{pid}, 0;
	return;
}

# Run statements, and return what they print. Until they print anything,
# $meanwhile is called every few milliseconds.
sub run
{
	my ($self, $sql, $meanwhile) = @_;
	my $reply = '';

	local $SIG{PIPE} = 'IGNORE';
	print { $self->{to} } "$sql;\n\\echo $end_marker\n";
	$meanwhile->() while $meanwhile && !IO::Select->new($self->{from})->can_read(0.005);
	while (defined(my $line = readline $self->{from}))
	{
		return $reply =~ s/\n\z//r if $line eq "$end_marker\n";
		$reply .= $line;
	}
	die $reply || "psql has exited\n";
}

sub seconds
{
	my ($self, $sql) = @_;
	my $start = clock_gettime(CLOCK_MONOTONIC);
	$self->run($sql);
	return clock_gettime(CLOCK_MONOTONIC) - $start;
}

# The seconds and the megabytes of WAL that statements take.
sub seconds_and_wal
{
	my ($self, $sql) = @_;
	my $start = $self->run('SELECT pg_current_wal_insert_lsn()');
	my $seconds = $self->seconds($sql);
	return ($seconds, $self->run("SELECT pg_current_wal_insert_lsn() - '$start'") / MB);
}

# The seconds and the megabytes of temporary files that a query takes.
sub seconds_and_spill
{
	my ($self, $sql) = @_;
	my $spilled = sub {
		$self->run('SELECT pg_stat_force_next_flush()');
		return $self->run(
			'SELECT temp_bytes FROM pg_stat_database WHERE datname = current_database()');
	};
	my $before = $spilled->();
	my $seconds = $self->seconds($sql);
	return ($seconds, ($spilled->() - $before) / MB);
}

# The megabytes in the main forks of tables.
sub size
{
	my ($self, @tables) = @_;
	return $self->run('SELECT ' . join ' + ', map { "pg_relation_size('$_')" } @tables) / MB;
}

1;
