# Portions Copyright (c) 2026, the pgundo contributors

# What a concurrent conversion keeps, what it refuses, and which tables to convert.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use ConvertTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node('main', allows_streaming => 'logical', conf => 'allow_in_place_tablespaces = on');

sub sql { return $node->safe_psql('postgres', shift); }

sub refused
{
	my ($sql, $pattern, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(($node->psql('postgres', $sql))[2], $pattern, $name);
}

sql(q(CREATE EXTENSION amcheck; CREATE ROLE reader; CREATE ROLE owner;
	CREATE TABLESPACE elsewhere LOCATION '';
	CREATE TABLE rich (
		id int PRIMARY KEY DEFERRABLE, gone text, code text COLLATE "C" NOT NULL, during int4range,
		tags int[], body text, twice int GENERATED ALWAYS AS (id * 2) STORED CHECK (twice >= 0),
		UNIQUE (code), EXCLUDE USING gist (during WITH &&)) WITH (fillfactor = 70);
	INSERT INTO rich SELECT g, 'gone', 'c' || g, int4range(g, g + 1), ARRAY[g % 7],
		(SELECT string_agg(md5(g || ':' || h), '') FROM generate_series(1, g % 50 * 5) h)
	FROM generate_series(1, 500) g;
	ALTER TABLE rich DROP gone, ADD late int DEFAULT 7;
	CREATE INDEX ON rich USING gin (tags) TABLESPACE elsewhere;
	CREATE INDEX ON rich USING hash (code);
	CREATE INDEX ON rich USING brin (id int4_minmax_multi_ops (values_per_range = 8));
	CREATE INDEX ON rich (lower(code) DESC NULLS LAST) INCLUDE (late) WITH (fillfactor = 50) WHERE id > 9;
	CREATE TABLE child (code text COLLATE "C" REFERENCES rich (code));
	CREATE TRIGGER idle BEFORE UPDATE ON rich FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
	GRANT SELECT ON rich TO reader;
	ALTER TABLE rich REPLICA IDENTITY USING INDEX rich_code_key, CLUSTER ON rich_pkey;
	CREATE PUBLICATION news FOR TABLE rich));
sql("SELECT pg_create_logical_replication_slot('decoder', 'test_decoding')");

sub describe
{
	my ($dump) = run_command(
		[ 'pg_dump', '--no-table-access-method', '--restrict-key=test', '--dbname' => $node->connstr('postgres') ]);

	return $dump . sql(q(SET enable_seqscan = off;
		SELECT count(*) FROM rich WHERE tags @> '{3}';
		SELECT id FROM rich WHERE code = 'c17';
		SELECT id FROM rich WHERE during @> 99;
		SELECT late FROM rich WHERE lower(code) = 'c10' AND id > 9;
		SELECT count(*) FROM pg_class; SELECT count(*) FROM pg_depend;
		SELECT string_agg(indexrelid::text, ' ' ORDER BY indexrelid) FROM pg_index WHERE indrelid = 'rich'::regclass));
}

my $before = describe();
foreach my $method (qw(zheap heap))
{
	sql("SET default_transaction_isolation = serializable; " . convert($method, 'rich'));
	is(method_of($node, 'rich'), $method, "the table is $method");
	is(describe(), $before, 'and nothing else has changed');
	refused("INSERT INTO rich (id, code) VALUES (1, 'new')", qr/rich_pkey/, 'its key holds');
	refused("INSERT INTO rich (id, code, during) VALUES (0, 'new', '[3,9)')", qr/exclusion/, 'its exclusion too');
}
is(sql("SELECT count(*) FROM pg_logical_slot_get_changes('decoder', NULL, NULL) WHERE data LIKE 'table%'"),
	0, 'decoding shows no change');
is(sql('SELECT slot_name FROM pg_replication_slots'), 'decoder', 'no slot is left');

sql('CREATE TABLE tuned (id int PRIMARY KEY) USING zheap WITH (keep_history, exact_xmin, fillfactor = 80);'
	  . convert('DEFAULT', 'tuned'));
is(sql("SELECT reloptions, (SELECT count(*) FROM pg_history_start) FROM pg_class WHERE relname = 'tuned'"),
	'{fillfactor=80}|0', "zheap's own parameters go");
is(sql('DROP TABLE tuned; SELECT ctrelid::regclass FROM pg_converted_table'), 'rich', 'a dropped table is forgotten');

sql(q(CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
	CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (100) PARTITION BY HASH (id);
	CREATE TABLE parts_even PARTITION OF parts_low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE parts_odd PARTITION OF parts_low FOR VALUES WITH (MODULUS 2, REMAINDER 1) USING zheap;
	CREATE TABLE parts_high PARTITION OF parts FOR VALUES FROM (100) TO (200);
	INSERT INTO parts SELECT generate_series(0, 199);
	CREATE FUNCTION report() RETURNS event_trigger LANGUAGE plpgsql AS
		$$ BEGIN RAISE NOTICE 'rewriting %', pg_event_trigger_table_rewrite_oid()::regclass; END $$;
	CREATE EVENT TRIGGER report ON table_rewrite EXECUTE FUNCTION report()));
sql(convert('zheap', 'ONLY parts'));
is(method_of($node, 'parts') . ' ' . method_of($node, 'parts_high'), 'zheap heap', 'ONLY leaves partitions alone');
refused(convert('zheap', 'parts'), qr/^[^\n]*rewriting parts_high\n[^\n]*rewriting parts_even$/,
	'each partition that needs it is rewritten');
is(sql("SELECT count(*) FROM pg_partition_tree('parts') JOIN pg_class c ON c.oid = relid
		JOIN pg_am a ON a.oid = relam WHERE amname = 'zheap'; SELECT count(*) FROM parts"),
	"5\n200", 'the whole tree is converted');
sql('DROP EVENT TRIGGER report');

# An extension that passes ALTER TABLE on to other servers must be able to refuse this form.
my ($plain, $concurrent) = map {
	($node->psql('postgres', "SET debug_print_parse = on; SET client_min_messages = log; $_"))[2] =~ /:subtype (\d+)/
} 'ALTER TABLE parts SET ACCESS METHOD zheap', convert('zheap', 'parts');
cmp_ok($concurrent, '>', $plain, 'a utility hook sees another kind of subcommand');

sql(q(CREATE TABLE keyless (id int UNIQUE, n int NOT NULL); CREATE UNIQUE INDEX ON keyless (n) WHERE n > 0;
	CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
	CREATE TABLE broken (id int PRIMARY KEY, n int); INSERT INTO broken VALUES (1, 0), (2, 0)));
$node->psql('postgres', 'CREATE UNIQUE INDEX CONCURRENTLY half_made ON broken (n)');
foreach my $case (
	[ convert('zheap', 'keyless'), qr/has no primary key/ ],
	[ convert('zheap', 'unlogged'), qr/unlogged or temporary/ ],
	[ convert('zheap', 'broken'), qr/index "half_made" is not valid/ ],
	[ convert('zheap', 'pg_class'), qr/is a system catalog/ ],
	[ convert('zheap', 'pg_zheap_candidates'), qr/It is not a table/ ],
	[ convert('btree', 'rich'), qr/is not of type TABLE/ ],
	[ convert('zheap', 'IF EXISTS nothing'), qr/does not exist, skipping/ ],
	[ 'BEGIN;' . convert('zheap', 'rich'), qr/inside a transaction block/ ],
	[ 'SET ROLE reader;' . convert('zheap', 'rich'), qr/must be owner/ ],
	[ 'ALTER TABLE rich ADD x int, SET ACCESS METHOD zheap CONCURRENTLY', qr/cannot be combined/ ])
{
	refused(@$case, "refused: $case->[0]");
}

sql(q(CREATE FUNCTION only_as_owner(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
		$$ BEGIN ASSERT current_user = 'owner'; RETURN $1; END $$;
	CREATE TABLE owned (id int PRIMARY KEY); INSERT INTO owned VALUES (1);
	ALTER TABLE owned OWNER TO owner; CREATE INDEX ON owned (only_as_owner(id));) . convert('zheap', 'owned'));
is(method_of($node, 'owned'), 'zheap', 'index expressions run as the owner');

sql(q(CREATE TABLE "Busy; one" (id int PRIMARY KEY, n int); INSERT INTO "Busy; one" SELECT generate_series(1, 5000);
	UPDATE "Busy; one" SET n = 1; SELECT pg_stat_force_next_flush()));
is(sql('SELECT relname, update_share, zheap_size < size / 2, obstacle FROM pg_zheap_candidates LIMIT 1'),
	'Busy; one|1.000|t|', 'the best candidate comes first');
is(sql('SET ROLE reader; SELECT relname FROM pg_zheap_candidates'), 'rich', 'a user sees those that they may read');
is(sql("DROP INDEX half_made; SELECT command FROM pg_zheap_candidates \\gexec\nSELECT count(*) FROM pg_zheap_candidates"),
	0, 'the commands convert them all');

my $manual = slurp_file("$FindBin::RealBin/../../../../doc/src/sgml/zheap-convert.sgml");
sql($_) for $manual =~ /<programlisting>(.*?)<\/programlisting>/sg;
is(method_of($node, 'readings'), 'zheap', "the manual's examples work");

sql("SELECT pg_drop_replication_slot('decoder')");
$node->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0");
$node->restart;
refused(convert('heap', 'rich'), qr/needs "wal_level"/, 'the error names the setting');

done_testing();
