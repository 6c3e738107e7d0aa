# Portions Copyright (c) 2026, the pgundo contributors

# The TOAST table of a zheap table is zheap, and keeps each value for as long
# as anyone can see its row.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node('main', allows_streaming => 1);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }
sub toast { return sql("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'zheap_twin'"); }
sub toast_method { return sql("SELECT amname FROM pg_am a, pg_class c WHERE a.oid = relam AND c.oid = '${\ toast()}'::regclass"); }
sub toast_size { return sql("SELECT pg_relation_size('${\ toast()}')"); }

# Odd rows are compressed as well as stored out of line.
sub rewrite_values
{
	my ($round) = @_;
	return twins("UPDATE twin SET note = long($round * 1000 + id)");
}

create_twins($node, rows => 60);
sql(q{CREATE EXTENSION amcheck;
CREATE FUNCTION long(seed int) RETURNS text IMMUTABLE RETURN (
	SELECT string_agg(repeat(md5(seed || '.' || g), 1 + seed % 2 * 3), '')
	FROM generate_series(1, 200) g);} . rewrite_values(1));
is(toast_method(), 'zheap', 'the TOAST table is zheap');

is( sql("SELECT count(*), count(*) FILTER (WHERE substr(h.note, s, l) <> substr(z.note, s, l))
	FROM heap_twin h JOIN zheap_twin z USING (id),
		unnest('{1, 1996, 1997, 3990, 6400, 9000}'::int[]) s, unnest('{0, 1, 1996, 4001}'::int[]) l"),
	'1440|0', 'slices agree with heap');

my $size = toast_size();
for my $round (2 .. 7)
{
	sql(rewrite_values($round));
	wait_for_discard($node);
	sql('BEGIN;' . rewrite_values(99) . 'ROLLBACK');
	wait_for_discard($node);
}
cmp_ok(toast_size(), '<', 2.3 * $size, 'replaced and aborted values are reclaimed');
twins_match($node, 'and the last are kept');

my $standby = start_standby('standby', $node, 'hot_standby_feedback = on');
$node->wait_for_catchup($standby);
my $remote = open_transaction($standby);
my $digest = twins_match($remote, 'a standby reads them');
wait_until($node, 'backend_xmin IS NOT NULL FROM pg_stat_replication');
my $reader = open_transaction($node);
sql(rewrite_values($_)) for 8, 9;
sql(twins('DELETE FROM twin WHERE id > 50; VACUUM twin'));
$node->wait_for_catchup($standby);
is(twins_match($reader, 'an old snapshot'), $digest, 'keeps its values');
is(twins_match($remote, 'one on the standby'), $digest, 'does too');
$remote->quit;
$standby->stop;
$reader->quit;

$reader = open_transaction($node);
$digest = sql(twins_digest('zheap_twin'));
sql(rewrite_values(10));
sql('CLUSTER zheap_twin USING zheap_twin_pkey');
sql("$_ " . toast()) for 'VACUUM FULL', 'REINDEX TABLE';
is($reader->query_safe(twins_digest('zheap_twin')), $digest, 'rewrites keep old values');
$reader->quit;

for my $method (qw(heap zheap))
{
	sql("ALTER TABLE zheap_twin SET ACCESS METHOD $method");
	is(toast_method(), $method, "the TOAST table follows to $method");
	twins_match($node, 'with every value');
}

# A transaction in another database holds back no pruning here, but it does
# hold back the horizon of whoever has a snapshot.
reconfigure($node, 'undo_retention', '1h');
my $elsewhere = $node->background_psql('template1');
$elsewhere->query_safe('BEGIN; SELECT pg_current_xact_id()');
sql(rewrite_values(11) . twins('DELETE FROM twin WHERE id > 40'));
$node->poll_query_until('postgres',
	"\\set QUIET on\nVACUUM ${\ toast()}; SELECT n_dead_tup = 0 FROM pg_stat_all_tables WHERE relid = '${\ toast()}'::regclass"
) or die 'the old values were not pruned';
is( sql("CREATE INDEX by_hash ON zheap_twin (md5(note)); SELECT bt_index_check('by_hash', true)"),
	'', 'an index build passes over versions whose values are gone');
sql('VACUUM FULL zheap_twin');
twins_match($node, 'and so does a rewrite');
$elsewhere->quit;
reconfigure($node, 'undo_retention', '0');

# The row is stored, and withdrawn when its index finds that another was faster.
sql(q{
CREATE FUNCTION gate(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('application_name') = 'slow' AND
		pg_stat_get_xact_tuples_inserted('raced'::regclass) > 0 THEN
		PERFORM pg_advisory_xact_lock(1);
	END IF;
	RETURN id;
END $$;
CREATE TABLE raced (id int, note text) USING zheap;
CREATE UNIQUE INDEX ON raced (gate(id))});
my ($fast, $slow) = map { $node->background_psql('postgres') } 1, 2;
$fast->query_safe('SELECT pg_advisory_lock(1)');
$slow->query_until(qr/started/,
	"SET application_name = slow;\n\\echo started\nINSERT INTO raced VALUES (1, long(2)) ON CONFLICT DO NOTHING;\n");
$node->wait_for_event('client backend', 'advisory');
$fast->query_safe('INSERT INTO raced VALUES (1, long(4)); SELECT pg_advisory_unlock(1)');
is($slow->query_safe('SELECT note = long(4) FROM raced'), 't', 'a speculative row loses');
is( sql('SELECT count(DISTINCT chunk_id) FROM '
		  . sql("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'raced'")),
	1, 'and takes its value along');
$_->quit for $fast, $slow;

# The handler's insert reverts the chunks that the variables were read from.
is( sql(q{
CREATE TABLE caught (id int, note text STORAGE EXTERNAL) USING zheap;
CREATE FUNCTION catch() RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	plain text;
	whole caught;
BEGIN
	INSERT INTO caught VALUES (1, left(long(2), 2100));
	SELECT note INTO plain FROM caught;
	SELECT * INTO whole FROM caught;
	RAISE 'undone';
EXCEPTION WHEN raise_exception THEN
	INSERT INTO caught VALUES (2, left(long(4), 2100));
	RETURN plain = left(long(2), 2100) AND whole.note = plain;
END $$;
SELECT catch()}),
	't', "a variable keeps a value that an exception has rolled back");

my $writer = open_transaction($node, rewrite_values(12));
crash($node, $writer);
settled_twins_match($node, 'a crash rolls values back');
is(sql("SELECT count(*) FROM verify_zheap('$_', check_toast => true)"), 0, 'amcheck agrees')
  for 'zheap_twin', toast();

# A new value must pass over the IDs in use.
my $first_id = sql('SELECT min(chunk_id::int) FROM ' . toast());
$node->stop;
command_ok([ 'pg_resetwal', '-o' => $first_id, $node->data_dir ], 'OIDs wrap around');
$node->start;
sql(twins('INSERT INTO twin SELECT g, g, long(g) FROM generate_series(100, 200) g') =~ s/^(.*\n)(.*\n)/$2$1/r);
twins_match($node, 'and no two values get the same');

done_testing();
