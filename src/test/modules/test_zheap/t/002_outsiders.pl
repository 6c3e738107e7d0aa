# Copyright (c) 2026, the pgundo contributors

# Extensions that were written for heap, where zheap is the default.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', 'default_table_access_method = zheap');
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }
sub messages_of { return ($node->psql('postgres', shift))[2]; }

sql('CREATE EXTENSION test_zheap; CREATE TABLE t AS SELECT generate_series(1, 10) n');
for my $function (qw(insert fetch scan lock update delete))
{
	sql('TRUNCATE extensions_own; INSERT INTO extensions_own VALUES (1)');
	is(messages_of("SELECT call_heap('extensions_own', '$function')"), '', "$function works on its own table");
	like(messages_of("SELECT call_heap('t', '$function')"),
		qr/cannot access table "t" as a heap table/, "$function is refused on a user's");
}
is(sql('SELECT sum(n) FROM t'), 55, 'which is whole');

sql(q(CREATE TRIGGER former AFTER UPDATE ON t REFERENCING OLD TABLE AS old
	FOR EACH STATEMENT EXECUTE FUNCTION count_former_rows()));
for my $update ('UPDATE t SET n = n WHERE n < 4', 'MERGE INTO t USING (SELECT) s ON n > 4 WHEN MATCHED THEN UPDATE SET n = 1')
{
	like(messages_of($update), qr/the table had 10 rows/, "a trigger counts no row twice: $update");
}

sql('ALTER TABLE t SET (keep_history)');
my (undef, $counts, $notices) = $node->psql(
	'postgres', q(DO 'BEGIN PERFORM take_over_scans(); END';
	SELECT count(*) FROM t AS present;
	SELECT count(*) FROM t FOR SYSTEM_TIME AS OF now() AS past));
like($notices, qr/planning a scan of past/, "the planner's hook hears of a table whose past is read");
is($counts, "0\n10", 'but its scans serve only for the present');

done_testing();
