# Portions Copyright (c) 2026, the pgundo contributors

# What the tests of undo share.  Most of them do the same to two tables, the
# twins heap_twin and zheap_twin, and take heap's rows for the right answer.

package UndoTest;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(
  need_injection_points new_node start_node start_standby
  start_without_workers reconfigure consume_xids
  twins create_twins changes aborted_changes twins_digest twins_match
  wait_until wait_for_discard wait_for_cleaner settled_twins_match misses_no_undo
  attach detach owe_rollback open_transaction crash overwrite upgrade_command
);

sub need_injection_points
{
	plan skip_all => 'Injection points not supported by this build'
	  if $ENV{enable_injection_points} ne 'yes';
	return;
}

# %options are those of init(), and "conf" for more settings.
sub new_node
{
	my ($name, %options) = @_;
	my $conf = delete $options{conf} // '';
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(%options);
	$node->append_conf(
		'postgresql.conf', qq(
undo_discard_delay = 20ms
max_prepared_transactions = 4
autovacuum = off
shared_buffers = 16MB
wal_writer_delay = 10ms
$conf));
	return $node;
}

sub start_node
{
	my $node = new_node(@_);

	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION injection_points')
	  if $ENV{enable_injection_points} eq 'yes';
	return $node;
}

sub start_standby
{
	my ($name, $upstream, $conf) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$upstream->backup($name);
	$node->init_from_backup($upstream, $name, has_streaming => 1);
	$node->append_conf('postgresql.conf', $conf // '');
	$node->start;
	return $node;
}

# As pg_upgrade does.
sub start_without_workers
{
	my ($node, @options) = @_;

	system_or_bail('pg_ctl', '--wait', '--pgdata' => $node->data_dir,
		'--log' => $node->logfile, '--options' => "-b @options", 'start');
	$node->_update_pid(1);
	return;
}

sub consume_xids
{
	my ($node, $count) = @_;

	$node->safe_psql('postgres',
		"DO \$\$ BEGIN FOR i IN 1 .. $count LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END \$\$");
	return;
}

sub reconfigure
{
	my ($node, $setting, $value) = @_;

	$node->append_conf('postgresql.conf', "$setting = '$value'");
	$node->reload;
	wait_until($node, "current_setting('$setting') = '$value'");
	return;
}

# The statements, once for each table in place of the word "twin".
sub twins
{
	my ($sql) = @_;

	return join '',
	  map { ($sql =~ s/\btwin\b/${_}_twin/gr) . ";\n" } qw(heap zheap);
}

sub create_twins
{
	my ($node, %options) = @_;
	my $persistence = $options{persistence} // '';
	my $rows = $options{rows} // 3000;
	my $sql = join '', map {
		"CREATE $persistence TABLE ${_}_twin (id int PRIMARY KEY, n int, note text) USING $_;"
	} qw(heap zheap);

	$sql .= twins(
		"INSERT INTO twin SELECT g, g, md5(g::text) FROM generate_series(1, $rows) g"
	);
	$node->safe_psql($options{database} // 'postgres', $sql) if $node;
	return $sql;
}

# Every kind of change, for use in a transaction.  Each round needs a number
# of its own.
sub changes
{
	my ($round) = @_;
	my $first = $round * 100_000;

	return twins(
		qq(
UPDATE twin SET n = n + $round;
UPDATE twin SET note = left(note, 200) || repeat('x', id % 90) WHERE id % 7 = $round % 7;
UPDATE twin SET note = nullif(left(note, id % 5), '') WHERE id % 11 = $round % 11;
UPDATE twin SET id = -id WHERE id % 53 = $round % 53;
DELETE FROM twin WHERE id % 41 = $round % 41;
INSERT INTO twin SELECT g, 0, md5(g::text) FROM generate_series($first, $first + 150) g;
INSERT INTO twin VALUES ($first, 1), ($first + 500, 1)
  ON CONFLICT (id) DO UPDATE SET n = twin.n + 1;
UPDATE twin SET note = (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 400) g)
  WHERE id = $first + 1;
SAVEPOINT discarded;
UPDATE twin SET n = -1, note = 'never' WHERE id % 3 = 0;
DELETE FROM twin WHERE id % 13 = 0;
ROLLBACK TO discarded;
SELECT count(*) FROM (SELECT FROM twin WHERE id % 100 = 0 FOR SHARE) locked;
UPDATE twin SET n = n + 1 WHERE id % 6 = 0 RETURNING NULL));
}

sub aborted_changes
{
	return 'BEGIN;' . changes(@_) . 'ROLLBACK;';
}

# A query for a table's rows, as a sequential scan finds them.
sub twins_digest
{
	my ($table) = @_;

	return "SELECT count(*) || ' ' || sum(hashtext(t::text)) FROM $table t";
}

# $where is a node or a background session.  Returns the digest.
sub twins_match
{
	my ($where, $name, $database) = @_;
	my $by_index =
	  '(SELECT (SELECT z FROM zheap_twin z WHERE z.id = h.id)::text FROM heap_twin h)';

	# If n has an index, a lower bound that the planner cannot know makes it use that.
	my $by_key = '(SELECT * FROM zheap_twin WHERE n BETWEEN (SELECT -2147483647) AND (SELECT 2147483647) OR n IS NULL)';
	my $sql = 'SELECT '
	  . join(',',
		map { "($_)" } twins_digest('heap_twin'),
		twins_digest('zheap_twin'),
		"SELECT count(*) || ' ' || sum(hashtext(z)) FROM $by_index t(z)",
		twins_digest($by_key));
	my ($heap, @zheap) = split /\|/,
	  $where->can('safe_psql')
	  ? $where->safe_psql($database // 'postgres', $sql)
	  : $where->query_safe($sql);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is("@zheap", "$heap $heap $heap", $name);
	return $heap;
}

sub wait_until
{
	my ($node, $condition) = @_;

	$node->poll_query_until('postgres', "SELECT $condition")
	  or die "timed out waiting for: $condition";
	return;
}

sub wait_for_discard
{
	my ($node) = @_;

	wait_until($node, 'segments = 0 FROM pg_stat_undo');
	return;
}

sub wait_for_cleaner
{
	my ($node) = @_;

	wait_for_discard($node);
	wait_until($node, 'tables_waiting = 0 FROM pg_stat_zheap_cleaner');
	return;
}

# Once undo is gone, an aborted change that was not reverted would show.
sub settled_twins_match
{
	my ($node, @rest) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	wait_for_discard($node);
	return twins_match($node, @rest);
}

# Whatever recovery has left out, the workers must not take it for damage.
sub misses_no_undo
{
	my ($node) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	wait_for_discard($node);
	is_deeply(
		[ slurp_file($node->logfile) =~ m{WARNING: .*base/undo.*}g ],
		[], $node->name . ' has missed no undo');
	return;
}

sub attach
{
	my ($node, $point, $action) = @_;

	$node->safe_psql('postgres',
		"SELECT injection_points_attach('$point', '$action')");
	return;
}

sub detach
{
	my ($node, $point) = @_;

	$node->safe_psql('postgres', "SELECT injection_points_detach('$point')");
	return;
}

# Leave a rollback pending until "undo-before-revert" is detached.
sub owe_rollback
{
	my ($node, $sql, $database) = @_;

	wait_for_discard($node);
	attach($node, 'undo-before-revert', 'error');
	$node->safe_psql($database // 'postgres', $sql);
	wait_until($node, 'max(failures) > 0 FROM pg_stat_progress_rollback');
	return;
}

# A session in a transaction that has a snapshot, and has run $sql.
sub open_transaction
{
	my ($node, $sql) = @_;
	my $session = $node->background_psql('postgres');

	$session->query_safe(
		'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1;' . ($sql // ''));
	return $session;
}

# Crash with all WAL on disk, and recover.  The sessions are lost.
sub crash
{
	my ($node, @sessions) = @_;

	$node->safe_psql('postgres',
		"SELECT pg_logical_emit_message(false, 'flush', '', true)");
	$node->stop('immediate');
	$_->quit for @sessions;
	$node->start;
	return;
}

# Replace bytes in a file of the data directory.  Returns the old ones.
sub overwrite
{
	my ($node, $path, $offset, $bytes) = @_;
	my $old;

	open my $file, '+<:raw', $node->data_dir . "/$path" or die "$path: $!";
	sysseek $file, $offset, 0 or die "$path: $!";
	defined sysread $file, $old, length $bytes or die "$path: $!";
	sysseek $file, $offset, 0 or die "$path: $!";
	syswrite $file, $bytes or die "$path: $!";
	close $file or die "$path: $!";
	return $old;
}

sub upgrade_command
{
	my ($old, $new, $mode) = @_;

	# pg_upgrade leaves scripts in the current directory.
	chdir $PostgreSQL::Test::Utils::tmp_check or die "chdir: $!";
	return [
		'pg_upgrade', $mode, $mode eq '--swap' ? () : '--no-sync',
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--old-bindir' => $old->config_data('--bindir'),
		'--new-bindir' => $new->config_data('--bindir'),
		'--socketdir' => $new->host,
		'--old-port' => $old->port,
		'--new-port' => $new->port
	];
}

1;
