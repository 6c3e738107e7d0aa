# Copyright (c) 2026, the pgundo contributors

# The count of dead rows, which starts autovacuum.  Updates in place never add to it or
# take from it, however their transaction ends.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "autovacuum = off\nzheap_cleaner = off\nmax_prepared_transactions = 1");
$node->start;

my $update = 'UPDATE t SET v = v + 1';
my $fill = 'INSERT INTO t SELECT g, 0 FROM generate_series(1, 1000) g';
my $prepare = "PREPARE TRANSACTION 'p'; SELECT pg_stat_force_next_flush(); SELECT";

# 500 are dead at the start of each.
for my $case (
	[ 500, $update ],
	[ 500, "BEGIN; $update; ROLLBACK" ],
	[ 500, "BEGIN; $update; SAVEPOINT s; $update; ROLLBACK TO s; $update; RELEASE s; COMMIT" ],
	[ 500, "BEGIN; $update; TRUNCATE t; $fill; $update; ROLLBACK" ],
	[ 500, "BEGIN; SAVEPOINT s; TRUNCATE t; $fill; $update; ROLLBACK TO s; COMMIT" ],
	[ 500, "BEGIN; $update; $prepare; COMMIT PREPARED 'p'" ],
	[ 500, "BEGIN; $update; TRUNCATE t; $fill; $update; $prepare; ROLLBACK PREPARED 'p'" ],
	[ 510, "BEGIN; $update; UPDATE t SET id = -id WHERE id > 990; COMMIT" ],
	[ 10, "BEGIN; $update; SAVEPOINT s; TRUNCATE t; $fill; $update; DELETE FROM t WHERE id > 990; COMMIT" ],
	[ 500, "BEGIN; $update; ANALYZE t; COMMIT" ])
{
	my ($dead, $sql) = @$case;

	$node->safe_psql('postgres',
		"DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v int) USING zheap; $fill; DELETE FROM t WHERE id <= 500;
		SELECT pg_stat_force_next_flush()");
	$node->safe_psql('postgres', "$sql; SELECT pg_stat_force_next_flush()");
	is($node->safe_psql('postgres', "SELECT pg_stat_get_dead_tuples('t'::regclass)"), $dead, $sql);
}

done_testing();
