# Portions Copyright (c) 2026, the pgundo contributors

# Damaged rows, deltas, pages, undo and WAL records are accepted or refused as
# corrupt, and never crash or loop.  FUZZ_ROUNDS and FUZZ_SEED set how many
# rounds each fuzzer makes, and the seed of the first.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $rounds = $ENV{FUZZ_ROUNDS} || 1000;
my $first_seed = $ENV{FUZZ_SEED} || 1;

# Background work would make a seed's outcome vary.
my $node = PostgreSQL::Test::Cluster->new('main');
$node->init(allows_streaming => 1);
$node->append_conf(
	'postgresql.conf', q{
default_table_access_method = zheap
max_prepared_transactions = 10
shared_buffers = 128MB
wal_keep_size = 128MB
log_statement = none
zheap_cleaner = off
autovacuum = off
undo_discard_delay = 1h
});
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }

sql("CREATE EXTENSION $_")
  for qw(test_zheap amcheck pageinspect pg_walinspect pgrowlocks pgstattuple);
my $session = $node->background_psql('postgres', timeout => 86400);

# Evaluate a call, of "seed" and a row "input" of a table, for each seed.
# Errors other than corruption must match $also_right.
sub fuzz
{
	my ($name, $inputs, $call, $also_right) = @_;
	my %count;
	my @wrong;

	my $tally = $session->query_safe(
		qq{
		WITH outcomes AS MATERIALIZED (
			SELECT seed, $call AS outcome
			FROM generate_series($first_seed, $first_seed + $rounds - 1) seed,
				LATERAL (SELECT * FROM $inputs
					WHERE n = 1 + seed % (SELECT count(*) FROM $inputs) OFFSET 0) input)
		SELECT count(*), min(seed), min(outcome) FROM outcomes
		GROUP BY left(outcome, 5), regexp_replace(outcome, '\\w*\\d\\w*', '', 'g')
		ORDER BY 1 DESC});

	for my $line (split /\n/, $tally)
	{
		my ($times, $seed, $outcome) = split /\|/, $line, 3;

		note "$name: $times times, first with seed $seed: $outcome";
		$count{ substr $outcome, 0, 5 } += $times;
		push @wrong, "seed $seed: $outcome"
		  unless $outcome =~ /^(ok$|XX001)/
		  || ($also_right && $outcome =~ $also_right);
	}
	is(join("\n", @wrong), '', "$name: no other error than corruption");
	ok($count{ok} && $count{XX001}, "$name: some damage is found, and some not");
	return;
}

sql(q{
	CREATE TABLE shapes (b bool, s smallint, t text, i interval, l bigint, n name,
		a float8[], u uuid, p bytea STORAGE PLAIN, c tid, x numeric, w int);
	SELECT setseed(0);
	INSERT INTO shapes
	SELECT g % 2 = 0, nullif(g % 5, 0), repeat(md5(g::text), g % 4 * (g % 7) * (g % 6)),
		g * interval '1 day', g, nullif(g % 3, 0), array_fill(0.5, ARRAY[g % 20]),
		md5(g::text)::uuid, substr(sha512('p'), 1, g % 3), '(1,1)', g / 3.0, random(1, 9)
	FROM generate_series(1, 100) g;
	CREATE TABLE row_pairs USING heap AS
	SELECT row_number() OVER () n, old, new
	FROM shapes old JOIN shapes new ON new.l IN (old.l + 1, old.l + 30);
	UPDATE row_pairs SET new = old WHERE n % 3 = 0;
	UPDATE row_pairs SET new.w = 0, new.s = 1, new.u = md5('')::uuid WHERE n % 3 = 0});
fuzz('rows', 'row_pairs', 'fuzz_row(input.old, input.new, seed)');
fuzz('deltas', 'row_pairs', 'fuzz_delta(input.old, input.new, seed)');

# Any bytes are a value of these types.  What is inside a value is not zheap's
# to check, so no statement looks into the text.
my $start_lsn = $node->lsn('insert');
sql(q{
	CREATE TABLE t (id int PRIMARY KEY, v int, note text STORAGE PLAIN, at point)
		WITH (transaction_slots = 2);
	CREATE TABLE filler (note text STORAGE PLAIN);
	INSERT INTO t SELECT g, 0, repeat('x', g % 9 * 40), point(nullif(g % 5, 0), g)
	FROM generate_series(1, 90) g;
	INSERT INTO t VALUES (100, 0, repeat('y', current_setting('block_size')::int - 100));
	DELETE FROM t WHERE id IN (7, 47)});
sql('VACUUM t');

# Give the table changes of each kind and status, unseen by an old snapshot.
$session->query_safe(
	q{BEGIN; DECLARE old CURSOR FOR SELECT 1; SET LOCAL lock_timeout = 1});
sql(q{
	UPDATE t SET v = v + 1 WHERE id % 3 = 0;
	UPDATE t SET note = 'short' WHERE id % 10 = 4;
	UPDATE t SET id = id + 200 WHERE id % 20 = 5;
	UPDATE t SET id = id + 200 WHERE id > 200;
	UPDATE t SET note = repeat('z', 1000) WHERE id IN (12, 60);
	UPDATE t SET note = replace(note, 'y', 'z') WHERE id = 100;
	DELETE FROM t WHERE id % 20 = 6;
	INSERT INTO t VALUES (8, 0), (101, 0) ON CONFLICT (id) DO UPDATE SET v = 8;
	DO $$ BEGIN FOR i IN 1..34 LOOP UPDATE t SET v = i WHERE id = 9; END LOOP; END $$});
my @prepared = (
	'SELECT FROM t WHERE id IN (1, 41) FOR KEY SHARE',
	'UPDATE t SET v = 2 WHERE id IN (2, 42)',
	'DELETE FROM t WHERE id IN (3, 43)',
	'INSERT INTO t VALUES (102, 0), (103, 0)',
	"UPDATE t SET note = note || 'longer' WHERE id IN (10, 50)",
	'UPDATE t SET id = id + 500 WHERE id IN (11, 51)');
sql("BEGIN; $prepared[$_]; PREPARE TRANSACTION '$_'") for 0 .. $#prepared;
sql(q{
	UPDATE t SET note = repeat('z', 1000) WHERE id IN (1, 41);
	BEGIN;
	UPDATE t SET note = 'aborted', v = -1 WHERE id % 10 = 3 AND id > 50;
	UPDATE t SET v = -1 WHERE id IN (13, 15);
	DELETE FROM t WHERE id IN (17, 57);
	INSERT INTO t VALUES (104, 0);
	ROLLBACK});

# The last statement moves our appends off the undo pages that are put back.
$session->query_safe(
	q{
	UPDATE t SET v = 5 WHERE id IN (18, 58);
	SELECT FROM t WHERE id IN (19, 59) FOR SHARE;
	SAVEPOINT s;
	UPDATE t SET note = '' WHERE id IN (18, 20);
	ROLLBACK TO s;
	INSERT INTO filler VALUES (repeat('y', current_setting('block_size')::int - 100));
	UPDATE filler SET note = replace(note, 'y', 'z')});
sql('SELECT pg_switch_wal()');
my $end_lsn = $node->lsn('flush');

sql(qq{
	CREATE TABLE wal_records USING heap AS
	SELECT row_number() OVER () n, start_lsn
	FROM pg_get_wal_records_info('$start_lsn', '$end_lsn')
	WHERE lower(resource_manager) IN ('zheap', 'undo');
	CREATE TABLE heads USING heap AS
	SELECT row_number() OVER () n, page, slot, record
	FROM generate_series(0, pg_relation_size('t') / current_setting('block_size')::int - 1) block,
		get_raw_page('t', block) page, zheap_page_slots(page),
		LATERAL (SELECT record FROM zheap_undo_chain('t', block, slot) LIMIT 1) head});
fuzz('WAL', 'wal_records', 'fuzz_wal_record(input.start_lsn, seed)');
fuzz('pages', 'heads', 'fuzz_page(input.page, input.slot, input.record, seed)');

my $free = 'id % 40 NOT IN (1, 2, 3, 10, 11) AND id < 500';
my @statements = (
	undef, undef, undef,
	'SELECT t.*, xmin, xmax, cmin FROM t ORDER BY v',
	'SELECT * FROM t WHERE id = ANY (ARRAY(SELECT generate_series(1, 600)))',
	'SELECT at FROM t TABLESAMPLE bernoulli (90) REPEATABLE (1)',
	q{SELECT currtid2('t', format('(%s,%s)', g % 2, g / 2)::tid) FROM generate_series(2, 99) g},
	'SELECT FROM t FOR UPDATE SKIP LOCKED',
	"SELECT FROM t WHERE $free FOR KEY SHARE",
	"UPDATE t SET v = 1 WHERE $free",
	"UPDATE t SET note = repeat('n', id % 7 * 60) WHERE $free",
	"UPDATE t SET id = id + 1000 WHERE $free RETURNING old.v",
	"DELETE FROM t WHERE $free",
	"DELETE FROM t WHERE $free RETURNING *",
	'INSERT INTO t SELECT generate_series(1001, 1060)',
	'INSERT INTO t SELECT generate_series(12, 39) ON CONFLICT (id) DO UPDATE SET v = 1',
	"SELECT verify_zheap('t')",
	"SELECT pgstattuple('t'), (SELECT count(*) FROM pgrowlocks('t'))",
	"SELECT zheap_row_versions('t', ctid) FROM t");
my @exclusive_statements =
  ('ANALYZE t', 'CREATE INDEX ON t (v)', 'CLUSTER t USING t_pkey');

# Damage can make a row seem locked, moved or changed, or break a constraint.
my $row_conflict = qr/^(55P03|40001|27000|21000|23505|23502)/;

sub fuzz_statements
{
	my ($name, @list) = @_;
	my $array = join ', ', map { defined $_ ? "\$\$$_\$\$" : 'NULL' } @list;

	sql(qq{
		CREATE TABLE $name USING heap AS
		SELECT row_number() OVER () n, statement, cursor_name
		FROM unnest(ARRAY[$array]) statement, unnest(ARRAY['old', NULL]) cursor_name});
	is( $session->query_safe(
			qq{
			SELECT statement, outcome
			FROM $name, fuzz_table('t', statement, cursor_name, NULL) outcome
			WHERE outcome <> 'ok'}),
		'',
		"$name: all succeed without damage");
	fuzz($name, $name, "fuzz_table('t', input.statement, input.cursor_name, seed)",
		$row_conflict);
	return;
}

my $digest = q{SELECT md5(string_agg(t::text, '' ORDER BY id)) FROM t};
my $before = $session->query_safe($digest);
fuzz_statements('statements', @statements);
is($session->query_safe($digest), $before, 'each round has put the table back');

sql(($_ % 2 ? 'COMMIT' : 'ROLLBACK') . " PREPARED '$_'") for 0 .. $#prepared;

# These are slow.
$rounds = int($rounds / 5);
fuzz_statements('commands', @exclusive_statements);

$session->quit;
$node->stop;

done_testing();
