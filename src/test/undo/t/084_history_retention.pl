# Portions Copyright (c) 2026, the pgundo contributors

# History stays for its retention and then goes.  It costs other tables nothing.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use HistoryTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = use_node(start_node('main', allows_streaming => 1, conf => 'zheap_cleaner = off'));
my $standby = start_standby('standby', $node);
my $sum = 'SELECT sum(v) FROM t @t';
my $long = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 400) g)";

sql(q(
CREATE EXTENSION pg_freespacemap;
CREATE TABLE t (id int PRIMARY KEY, v int, note text) USING zheap WITH (keep_history);
CREATE TABLE other (LIKE t INCLUDING ALL) USING zheap));

sub fill
{
	my ($table) = @_;

	return "INSERT INTO $table SELECT g, 1, CASE WHEN g < 20 THEN $long END FROM generate_series(1, 5000) g;";
}

sub is_empty
{
	my ($table) = @_;

	return sql("VACUUM $table; SELECT pg_relation_size(oid) + pg_relation_size(reltoastrelid) = 0
		FROM pg_class WHERE relname = '$table'") eq 't';
}

sql('BEGIN;' . fill('t') . fill('other') . 'COMMIT');
my $full = now();
sql(    q(BEGIN; DELETE FROM t; UPDATE other SET note = repeat('a', 400);)
	  . q(UPDATE other SET note = translate(note, 'ab', 'ba');) x 4
	  . 'DELETE FROM other; COMMIT');
wait_until($node, 'segments = 1 FROM pg_stat_undo');
ok(is_empty('other'), 'another table keeps neither undo nor rows, even in the same transaction');
ok(!is_empty('t'), 'this one does');
is(as_of($full, 'SELECT sum(v), count(md5(note)) FROM t @t'), '5000|19', 'and can be read');
is(sql('SELECT holder_type, holder_name FROM pg_stat_undo'),
	'retention|history_retention', 'the view names the reason');

# A reader on the primary keeps its time.  One on a standby cannot.
$node->wait_for_catchup($standby);
my $open = "BEGIN; SET enable_sort = off;
	DECLARE seq CURSOR FOR SELECT v FROM t FOR SYSTEM_TIME AS OF $full; MOVE seq;
	DECLARE idx CURSOR FOR SELECT v FROM t FOR SYSTEM_TIME AS OF $full ORDER BY id; MOVE idx";
my $reader = $node->background_psql('postgres');
my $remote = $standby->background_psql('postgres', on_error_stop => 0);
$_->query_safe($open) for $reader, $remote;
reconfigure($node, 'history_retention', '1s');
sql('SELECT pg_sleep(2); VACUUM t');
is($reader->query_safe('MOVE 4998 idx; FETCH idx; COMMIT'), 1, 'a reader keeps its time');
$reader->quit;

wait_for_discard($node);
refused($full, $sum, qr/earliest time that can be read is \d.*HINT: .*"history_retention" \(now 1 s\)/s,
	'which then expires');
$node->wait_for_catchup($standby);
for my $cursor (qw(seq idx))
{
	$remote->query("SAVEPOINT s; MOVE ALL $cursor; ROLLBACK TO s");
	like($remote->{stderr}, qr/discarded while it was being read/, "a standby's $cursor scan notices");
	$remote->{stderr} = '';
}
$remote->quit;
refused($full, $sum, qr/earliest time/, 'and a new one is refused', $standby);
isnt(sql("SELECT count(*) FROM pg_freespace('t') WHERE avail > 6000"), 0, 'workers reclaim the rows');
ok(is_empty('t'), 'and VACUUM the rest');

reconfigure($node, 'history_retention', '1h');
crash($node);
refused($full, $sum, qr/earliest time/, 'a crash and a longer retention bring nothing back');

# Neither the commit log nor old commit times are kept.
sql(fill('t'));
$full = now();
sql('UPDATE t SET v = 2');
consume_xids($node, 33000);
sql("UPDATE t SET v = 3; ALTER DATABASE template0 ALLOW_CONNECTIONS true");
my $xid = sql('SELECT pg_current_xact_id()');
wait_until($node, "horizon > '$xid' FROM pg_stat_undo");
$node->command_ok([qw(vacuumdb --all --freeze)], 'all is frozen');
is(sql('SELECT max(age(datfrozenxid)) < 100 FROM pg_database'), 't', 'history does not age the cluster');
is(as_of($full, $sum), 5000, 'and needs no commit log');

# The oldest history gives way to undo_max_size.
reconfigure($node, 'undo_max_size', '12MB');
sql(q(UPDATE t SET note = repeat('a', 100);) . q(UPDATE t SET note = translate(note, 'ab', 'ba');) x 40);
my $recent = now();
sql('UPDATE t SET v = 4');
refused($full, $sum, qr/HINT: .*undo_max_size/, 'writers come first');
is(as_of($recent, $sum), 15000, 'but the latest history stays');
$node->wait_for_catchup($standby);
is(sql("SELECT count(*) FROM pg_ls_dir('pg_history')", $_), 1, 'old commit times are removed')
  for $node, $standby;

sql('DELETE FROM t; ALTER TABLE t RESET (keep_history); VACUUM t');
is(sql("SELECT pg_relation_size('t')"), 0, 'without the parameter, VACUUM does not wait');

# Autovacuum comes for dead rows once, and again when they can go.
sql(    'SELECT pg_stat_reset(); ALTER TABLE t SET (keep_history, autovacuum_vacuum_insert_threshold = -1);'
	  . fill('t') . 'DELETE FROM t');
reconfigure($node, 'autovacuum_naptime', '1s');
reconfigure($node, 'autovacuum', 'on');
my $visits = 'autovacuum_count FROM pg_stat_user_tables WHERE relname =';
wait_until($node, "0 < $visits 't'");
for (1, 2)
{
	my $before = sql("SELECT $visits 'other'");

	sql(fill('other') . 'DELETE FROM other');
	wait_until($node, "$before < $visits 'other'");
}
is(sql("SELECT $visits 't'"), 1, 'autovacuum does not return for rows that history keeps');
reconfigure($node, 'history_retention', '1s');
wait_until($node, "pg_relation_size('t') = 0");
sql('ALTER TABLE t RESET (keep_history)');

reconfigure($node, 'history_retention', '-1');
reconfigure($node, 'undo_retention', '0');
refused('', 'ALTER TABLE t SET (keep_history)', qr/WARNING: .*HINT: .*history_retention/s,
	'undo_retention is the default, and none at all is pointed out');

done_testing();
