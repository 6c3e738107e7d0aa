# Portions Copyright (c) 2026, the pgundo contributors

# The stale entries of a few rekeyed rows go by their keys, and no row is settled that has one.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use CleanerTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_cleaned_node();
my @by_index = ('n >= 0', "tag >= ''");

sub goes_by_key
{
	my ($action, $entries, $settled, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply([ @{ work_for($action) }{qw(entries_removed_by_key index_passes rows_settled)} ],
		[ $entries, 0, $settled ], $name);
	return;
}

# The statements come while the cleaner is away, so that one round meets them all.
sub at_once
{
	my @statements = @_;

	return sub {
		stop_cleaners();
		sql($_) for @statements;
		wait_for_discard($node);
		reconfigure($node, 'zheap_cleaner', 'on');
	};
}

sub change { my ($id, $set) = @_; return "UPDATE t SET $set WHERE id = $id;"; }

work_for("CREATE TABLE t (id int, n int, tag text, other int, flag bool) WITH (fillfactor = 80);
	INSERT INTO t SELECT g, g, 'tag ' || g, 0, false FROM generate_series(1, 50000) g;
	ALTER TABLE t ADD PRIMARY KEY (id); CREATE INDEX ON t (n); CREATE INDEX ON t (tag)");

goes_by_key('UPDATE t SET n = n + 1 WHERE id BETWEEN 101 AND 130', 30, 30, 'one change of some rows');
goes_by_key(at_once(change(1, 'n = 7'), change(1, 'other = 1'), change(1, "n = 8, tag = 'x'")),
	3, 1, 'several of one row');
goes_by_key(at_once(map { change(2, "n = $_") } 9, 2, 9, 2), 1, 1, 'a row that has come back to its key');
goes_by_key('BEGIN;' . change(3, 'n = 9') . change(3, 'n = 10') . 'ROLLBACK', 2, 1, 'aborted changes');
goes_by_key('BEGIN;' . change(4, 'n = 9') . 'DELETE FROM t WHERE id = 4; COMMIT', 4, 0, 'a row that then dies');
goes_by_key('BEGIN;' . change(5, 'n = 9') . change(5, 'id = -5') . 'COMMIT', 4, 0, 'or moves');
is_clean('t', 'nothing is left', @by_index);

# The cursor has copied the stale entry, and has yet to come to it.
stop_cleaners();
sql(change(20005, 'n = 0'));
wait_for_discard($node);
my $reader = open_transaction($node,
	'SET enable_seqscan = off; SET enable_bitmapscan = off;
	 DECLARE c CURSOR FOR SELECT n FROM t WHERE n BETWEEN 20004 AND 20006; FETCH 1 FROM c');
my %before = counters();
reconfigure($node, 'zheap_cleaner', 'on');
wait_until($node, "entries_removed_by_key = $before{entries_removed_by_key} + 1 FROM pg_stat_zheap_cleaner");

# This brings on another round.
sql('BEGIN; INSERT INTO t VALUES (0); ROLLBACK');
wait_until($node, "entries_removed_by_key = $before{entries_removed_by_key} + 4 FROM pg_stat_zheap_cleaner");
stop_cleaners();
reconfigure($node, 'zheap_cleaner', 'on');
is($reader->query_safe('FETCH ALL FROM c'), 20006, 'an index-only scan returns no stale entry');

# Its snapshot keeps the row from being settled, and the row takes up its old key again.
goes_by_key(sub { sql(change(20005, 'n = 20005')); $reader->quit }, 1, 1, 'a change before the settling');

# In each of these, a note is missing.
my %gaps = (
	'a restart' => sub { $node->restart },
	'an index build' => sub { sql('REINDEX TABLE t') },
	'a full notebook' => sub { sql('BEGIN; UPDATE t SET n = n + 1 WHERE id > 40000; ROLLBACK') },
	'many changes' => sub { sql(change(6, 'n = n + 1') x 20) });
for my $gap (sort keys %gaps)
{
	stop_cleaners();
	sql(change(6, 'n = n + 1'));
	$gaps{$gap}->();
	sql(change(6, 'n = n + 1'));

	my $work = work_for(at_once());
	cmp_ok($work->{entries_removed_by_pass}, '>', 0, "after $gap it takes a pass");
	is_clean('t', 'which leaves nothing', @by_index);
}

work_for('CREATE INDEX small ON t (other) WHERE flag; UPDATE t SET flag = true WHERE id BETWEEN 201 AND 210');
my $work = work_for('UPDATE t SET flag = false, n = n + 1 WHERE id BETWEEN 201 AND 205');
is_deeply([ @$work{qw(entries_removed_by_key entries_removed_by_pass rows_settled)} ],
	[ 5, 5, 5 ], 'a small index gets a pass, and the others do not');
is_clean('t', 'all are clean', @by_index, 'flag AND other >= 0');

# The order is broken, and hides the entry.
work_for(q{
CREATE FUNCTION ordered(a int, b int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN btint4cmp(a, b); END';
CREATE OPERATOR CLASS fickle FOR TYPE int USING btree AS OPERATOR 3 =, FUNCTION 1 ordered(int, int);
CREATE TABLE broken AS SELECT g id, g n FROM generate_series(1, 20000) g; CREATE INDEX ON broken (n fickle)});
$work = work_for(
	at_once(
		'UPDATE broken SET n = 0 WHERE id = 5000',
		q{CREATE OR REPLACE FUNCTION ordered(a int, b int) RETURNS int IMMUTABLE LANGUAGE plpgsql
		  AS 'BEGIN RETURN btint4cmp(b, a); END'}));
is_deeply([ @$work{qw(entries_removed_by_key entries_removed_by_pass rows_settled)} ],
	[ 0, 1, 1 ], 'a miss settles nothing');

is(sql('SELECT errors FROM pg_stat_zheap_cleaner'), 0, 'nothing has failed');

sql("SET allow_in_place_tablespaces = on; CREATE TABLESPACE away LOCATION ''");
work_for('BEGIN; ALTER TABLE t SET TABLESPACE away;' . change(6, 'n = 1000000') . 'ROLLBACK');
is(sql('SET enable_seqscan = off; SELECT count(*) FROM t WHERE n = 1000000'),
	0, 'an index that outlives the file of a change does not lead to the old row');

# The notes of the first change lack the second, which is made under another name.
sql('CREATE DATABASE nomad');
$node->safe_psql('nomad', 'CREATE TABLE t AS SELECT g AS id, g AS n FROM generate_series(1, 50000) g;
	CREATE INDEX ON t (n); VACUUM ANALYZE t');
wait_for_cleaner($node);
work_for(
	sub {
		stop_cleaners();
		$node->safe_psql('nomad', change(5, 'n = 1000001'));
		sql('ALTER DATABASE nomad SET TABLESPACE away');
		$node->safe_psql('nomad', change(5, 'n = 1000002'));
		sql('ALTER DATABASE nomad SET TABLESPACE pg_default');
		reconfigure($node, 'zheap_cleaner', 'on');
	});
is($node->safe_psql('nomad', 'SET enable_seqscan = off; SELECT n FROM t WHERE n > 1000000'),
	1000002, 'notes do not outlast a move of their database');

done_testing();
