# Copyright (c) 2026, the pgundo contributors

# Space comes back without VACUUM, VACUUM does what is left, and the planner
# knows how dense the pages are.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
autovacuum = off
zheap_cleaner = off
undo_discard_delay = 20ms
default_table_access_method = zheap
});
$node->start;

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }
sub pages { my ($name) = @_; return sql("SELECT pg_relation_size('$name') / 8192"); }

# Pages are cleaned before their undo goes.
sub await_discard
{
	$node->poll_query_until('postgres', 'SELECT count(*) = 0 FROM pg_stat_undo_logs')
	  or die 'undo was not discarded';
	return;
}

sub load
{
	my ($options) = @_;

	sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, v int, pad text) $options;
		 INSERT INTO t SELECT g, 0, repeat('x', 40) FROM generate_series(1, 10000) g");
	return pages('t');
}

my $refill = "INSERT INTO t SELECT g, 0, repeat('x', 40) FROM generate_series(1, 10000) g";

my $start = load('');
for (1 .. 8)
{
	sql('DELETE FROM t');
	await_discard();
	sql($refill);
}
cmp_ok(pages('t'), '<=', $start + 2, 'deleted rows and their line pointers are reused');

for (1 .. 4)
{
	sql("BEGIN; $refill; ROLLBACK");
	await_discard();
}
cmp_ok(pages('t'), '<=', 2.1 * $start, 'so are aborted ones');
sql('VACUUM t');
cmp_ok(pages('t'), '<=', $start + 2, 'VACUUM gives the empty pages back');

$start = load('');
sql('CREATE INDEX ON t (id)');
for (1 .. 3)
{
	sql('UPDATE t SET id = id + 10000');
	await_discard();
}
cmp_ok(pages('t'), '<=', 2.4 * $start, 'the room of moved rows is reused');

my $places = "SELECT md5(string_agg(ctid::text, '' ORDER BY id)) FROM t";
load('');
my $before = sql($places);
sql("UPDATE t SET pad = '' WHERE id % 2 = 0");
sql("UPDATE t SET pad = repeat('y', 75) WHERE id % 2 = 1");
is(sql($places), $before, 'rows grow in place into what their neighbours gave up');

cmp_ok(load('WITH (fillfactor = 50)'), '>=', 1.9 * $start, 'fillfactor leaves room');
$before = sql($places);
sql("UPDATE t SET pad = repeat('y', 85)");
is(sql($places), $before, 'which updates use');

load('');
sql('CREATE INDEX t_id ON t (id)');
sql('VACUUM t');
sql('UPDATE t SET v = v + 1');
like(
	sql('SET enable_seqscan = off; SET enable_bitmapscan = off;
		 EXPLAIN (ANALYZE) SELECT count(id) FROM t WHERE id > 0'),
	qr/Index Only Scan.*Heap Fetches: 0\b/s,
	'an index-only scan avoids the table after updates in place');
ok( $node->poll_query_until(
		'postgres', "SELECT n_dead_tup = 0 AND n_mod_since_analyze = 20000
		FROM pg_stat_user_tables WHERE relname = 't'"),
	'they count toward ANALYZE, and leave no dead rows');

sub vacuum_report
{
	my (undef, undef, $report) = $node->psql('postgres', 'VACUUM (VERBOSE, PROCESS_TOAST off) t');
	return $report;
}
like(vacuum_report(), qr/index scans: 0\n.* 1 scanned/, 'VACUUM skips their pages');
sql('DELETE FROM t WHERE id % 10 = 0');
like(
	vacuum_report(),
	qr/index scans: 1\n.*1000 removed from indexes/s,
	'and removes the index entries of deleted rows');

# An index that is kept up only for the sake of another has version churn.
load('');
sql('CREATE INDEX t_id ON t (id); CREATE INDEX ON t (v)');
$start = pages('t_id');
for (1 .. 8)
{
	sql('UPDATE t SET v = v + 1');
	await_discard();
}
cmp_ok(pages('t_id'), '<=', 2.5 * $start, 'bottom-up deletion bounds an index');

load('');
sql('CREATE INDEX ON t (id); DELETE FROM t WHERE id <= 5000');
await_discard();
my $probe = 'SET enable_seqscan = off; SET enable_bitmapscan = off;
	EXPLAIN (ANALYZE, BUFFERS) SELECT sum(v) FROM t WHERE id <= 5000';
my ($first, $second) = map { (sql($probe) =~ /shared hit=(\d+)/)[0] } 1, 2;
cmp_ok($second, '<', $first / 2, 'a scan kills the index entries of dead rows');

sub estimate
{
	my $table = shift // 'narrow';
	my ($rows) = sql("EXPLAIN SELECT * FROM $table") =~ /rows=(\d+)/;
	return $rows;
}
sql('CREATE TABLE narrow (a int, b int8, c bool);
	 INSERT INTO narrow SELECT g, g, true FROM generate_series(1, 100000) g');
cmp_ok(abs(estimate() - 100000), '<', 7000, 'the estimate of rows before ANALYZE');
sql('ANALYZE narrow');
is(estimate(), 100000, 'and after it');
for my $length (1, 300)
{
	sql("CREATE TABLE texts AS SELECT repeat('x', $length) FROM generate_series(1, 30000)");
	cmp_ok(abs(estimate('texts') - 30000), '<', 2000, "and for texts of $length bytes before it");
	sql('DROP TABLE texts');
}

foreach my $rewrite (
	'VACUUM narrow',
	'VACUUM FULL narrow',
	'ALTER TABLE narrow ALTER a TYPE int8',
	'ALTER TABLE narrow SET ACCESS METHOD heap; ALTER TABLE narrow SET ACCESS METHOD zheap',
	'TRUNCATE narrow')
{
	is(sql("$rewrite; SELECT age(relfrozenxid) < 10, mxid_age(relminmxid) FROM pg_class WHERE relname = 'narrow'"),
		't|0', "the table is young after $rewrite");
}

# The only room on the page is the row's own slack, which must not count twice.
$node->append_conf('postgresql.conf', 'undo_discard_delay = 1h');
$node->restart;
is( $node->safe_psql(
		'postgres', q{
CREATE TABLE slack (id int, pad text) USING zheap;
INSERT INTO slack VALUES (0, repeat('x', 100));
INSERT INTO slack SELECT g, '' FROM generate_series(1, 1000) g;
UPDATE slack SET pad = '' WHERE id = 0;
UPDATE slack SET pad = repeat('y', 120) WHERE id = 0 RETURNING length(pad)}),
	120,
	'a row outgrows its slack on a full page');

done_testing();
