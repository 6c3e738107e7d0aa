# Portions Copyright (c) 2026, the pgundo contributors

# One time always gives the same rows, whatever commits, clocks and writers do.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use HistoryTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();
my $node = use_node(start_node('main', conf => 'track_commit_timestamp = on'));

sub waits_for
{
	my ($event) = @_;

	wait_until($node, "count(*) = 1 FROM pg_stat_activity WHERE wait_event = '$event'");
	return;
}

sub start_query
{
	my ($session, $sql) = @_;

	$session->query_until(qr/started/, "\\echo started\n$sql;\n");
	return;
}

sql('CREATE TABLE t (id int PRIMARY KEY, v int) USING zheap WITH (keep_history);
	INSERT INTO t VALUES (1, 1), (2, 2)');
my ($writer, $reader) = map { $node->background_psql('postgres') } 1, 2;
my $value = 'SELECT v FROM t @t WHERE id = 1';
my $first = now();

# A commit that has its time, but does not show yet
attach($node, 'undo-commit-timed', 'wait');
start_query($writer, 'UPDATE t SET v = 10 WHERE id = 1');
waits_for('undo-commit-timed');
is(as_of($first, $value), 1, 'an earlier time does not wait for a commit');
start_query($reader, 'SELECT v FROM t FOR SYSTEM_TIME AS OF now() WHERE id = 1');
waits_for('transactionid');
sql("SELECT injection_points_wakeup('undo-commit-timed')");
detach($node, 'undo-commit-timed');
is($reader->query_safe(''), 10, 'a later one does, and sees it');
is(as_of('(SELECT pg_xact_commit_timestamp(xmin) FROM t WHERE id = 1)', $value),
	10, 'its time is the commit timestamp');

attach($node, 'undo-commit-timed', 'error');
$node->psql('postgres', 'UPDATE t SET v = 11 WHERE id = 1');
detach($node, 'undo-commit-timed');
is(as_of('now()', $value), 10, 'a commit that fails with its time does not count');

# An older transaction that commits later, and the reader's own snapshot
$writer->query_safe('BEGIN; UPDATE t SET v = 20 WHERE id = 2');
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql('UPDATE t SET v = 12 WHERE id = 1');
my $between = now();
$writer->query_safe('COMMIT');
is($reader->query_safe("SELECT sum(v) FROM t FOR SYSTEM_TIME AS OF $between; COMMIT"),
	14, 'commits count by their times alone');

# A subscriber's commit has the publisher's timestamp.
my $local = now();
sql(q(SELECT pg_replication_origin_create('o'); SELECT pg_replication_origin_session_setup('o');
	BEGIN; SELECT pg_replication_origin_xact_setup('0/1', '2020-01-01');
	UPDATE t SET v = 13 WHERE id = 1; COMMIT));
is(as_of($local, $value) . ' ' . as_of('now()', $value), '12 13', 'history goes by local time');

# A recheck after a wait keeps the past side of a join.
for my $repair (
	"UPDATE t SET v = t.v + o.v FROM t FOR SYSTEM_TIME AS OF $first o WHERE o.id = t.id AND t.id = 1",
	"MERGE INTO t USING t FOR SYSTEM_TIME AS OF (SELECT ${first}::timestamptz) o ON o.id = t.id AND t.id = 1
	 WHEN MATCHED THEN UPDATE SET v = t.v + o.v")
{
	$writer->query_safe('BEGIN; UPDATE t SET v = 100 WHERE id = 1');
	start_query($reader, $repair);
	waits_for('transactionid');
	$writer->query_safe('COMMIT');
	is($reader->query_safe('SELECT v FROM t WHERE id = 1'), 101, 'a recheck finds the old row');
}

for my $off ('seqscan,indexscan', 'seqscan,bitmapscan', 'indexscan,bitmapscan')
{
	my $settings = join '', map { "SET enable_$_ = off;" } split /,/, $off;

	is( as_of(
			$first, "$settings BEGIN ISOLATION LEVEL SERIALIZABLE; $value;
			SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock'"),
		"1\n0", "no predicate locks without $off");
}

# A table gains partitions under a lock that readers do not wait for.
sql('CREATE TABLE p (id int) PARTITION BY LIST (id);' . join '',
	map { "CREATE TABLE p$_ USING zheap WITH (keep_history) AS SELECT $_ AS id;" } 1 .. 4);
sql('ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1)');
my $all = 'SELECT count(*) FROM p FOR SYSTEM_TIME AS OF statement_timestamp()';
my $changing = qr/while it gains or loses a partition/;
my $asker = $node->background_psql('postgres', on_error_stop => 0);

sub answer
{
	my ($sql) = @_;
	my $answer = $asker->query($sql) . $asker->{stderr};

	$asker->{stderr} = '';
	return $answer;
}

attach($node, 'undo-commit-timed', 'wait');
start_query($writer, 'ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2)');
waits_for('undo-commit-timed');
start_query($asker, $all);
waits_for('transactionid');
sql("SELECT injection_points_wakeup('undo-commit-timed')");
detach($node, 'undo-commit-timed');
like(answer(''), $changing, 'a plan is not used for a time when there were other partitions');

is(answer("BEGIN; $all; $all"), "2\n2", 'the next one has them');
sql('ALTER TABLE p ATTACH PARTITION p3 FOR VALUES IN (3)');
is(answer($all), 3, 'also in a transaction that has the table locked');
answer("PREPARE q AS $all; EXECUTE q; EXECUTE q");
sql('ALTER TABLE p ATTACH PARTITION p4 FOR VALUES IN (4)');
like(answer('EXECUTE q'), qr/^4$|$changing/, 'whose cached plan leaves none out');
is(answer('ROLLBACK; EXECUTE q'), 4, 'and is made anew');

answer('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM p');
start_query($writer, 'ALTER TABLE p DETACH PARTITION p4 CONCURRENTLY');
waits_for('virtualxid');
like(answer($all), $changing, 'a snapshot does not decide whether a partition has left');
$asker->quit;

# Many writers on one page, so that the shared chain is used
sql('CREATE TABLE crowd (id int, v int) USING zheap WITH (keep_history, transaction_slots = 1);
	INSERT INTO crowd SELECT g, 0 FROM generate_series(1, 2000) g');
my @sessions = map { $node->background_psql('postgres') } 1 .. 4;
my (@times, @sums);
srand 1;
$_->query_safe('BEGIN') for @sessions;
for my $step (1 .. 150)
{
	my $n = int rand @sessions;
	my $mine = "id % 4 = $n AND id < " . int rand 40;
	my @choices = (
		("UPDATE crowd SET v = v + $step WHERE $mine") x 3,
		"SELECT FROM crowd WHERE $mine FOR SHARE",
		"SAVEPOINT s; DELETE FROM crowd WHERE $mine; ROLLBACK TO s",
		('COMMIT; BEGIN') x 2, 'ROLLBACK; BEGIN');

	$sessions[$n]->query_safe($choices[ rand @choices ]);
	my ($time, $sum) = split /\|/, $reader->query_safe('SELECT now(), sum(v * id) FROM crowd');
	push @times, $time;
	push @sums, $sum;
}
$_->quit for @sessions;
is(sql(join ';', map { "SELECT sum(v * id) FROM crowd FOR SYSTEM_TIME AS OF '$_'" } @times),
	join("\n", @sums), 'interleaved writers are read back');

# The clock is set back by a second.
my $repeated = sql(
	"SELECT FROM pg_sleep(1.1), injection_points_attach('undo-clock-set-back', 'notice');
	SELECT quote_literal(now()) FROM t FOR SYSTEM_TIME AS OF now() LIMIT 1;
	UPDATE t SET v = 201 WHERE id = 1; UPDATE t SET v = 202 WHERE id = 1") =~ s/^\s+//r;
detach($node, 'undo-clock-set-back');
$_->quit for $writer, $reader;
for my $when ('at once', 'after a crash')
{
	refused($repeated, $value, qr/clock was set back/, "a time that came twice is refused $when");
	is(as_of($first, $value) . ' ' . as_of('now()', $value), '1 202', 'those around it are right');
	crash($node);
}

done_testing();
