# Experiments on tables with keys and indexes. See bench/run for their form.
package Bench::Keyed;

use strict;
use warnings FATAL => 'all';

my $no_vacuum = 'WITH (autovacuum_enabled = off)';

# Run each statement, given after its name, on tables that have just been vacuumed.
sub costs
{
	my ($db, @statements) = @_;
	my @figures;

	while (my ($name, $sql) = splice @statements, 0, 2)
	{
		$db->run('VACUUM ANALYZE');
		my ($seconds, $wal) = $db->seconds_and_wal($sql);
		push @figures, "$name, s" => $seconds, "$name WAL, MB" => $wal;
	}
	return @figures;
}

sub orders
{
	my ($trial) = @_;
	my $db = $trial->db;

	$db->run(
		join ';',
		"CREATE TABLE t $no_vacuum AS
		 SELECT id, md5(id::text) AS token, hashint4(id) % 5000 AS customer, id % 50 AS region,
				now() + id * interval '1 s' AS placed, now() + id * interval '1 s' AS touched,
				id::bigint AS total, repeat('n', 60) AS note
		 FROM generate_series(1, ${\ $trial->rows(1e6)}) id",
		'ALTER TABLE t ADD PRIMARY KEY (id), ADD UNIQUE (token), ADD tax int',
		map { "CREATE INDEX ON t ($_)" } qw(customer region placed touched));
	return (
		costs($db, 'fill a new column' => 'UPDATE t SET tax = total / 5',
			'change one key' => "UPDATE t SET touched = touched + interval '1 year'"),
		'size afterwards, MB' => $db->size('t'));
}

sub staging
{
	my ($trial) = @_;

	$trial->db->run(
		"CREATE TABLE s USING heap AS SELECT id, id::bigint AS b, md5(id::text) AS note
		 FROM generate_series(1, ${\ $trial->rows(1e6)}) id;
		 CREATE TABLE t (LIKE s, PRIMARY KEY (id)) $no_vacuum;
		 CREATE TABLE child (parent int REFERENCES t, amount int) $no_vacuum");
	return costs(
		$trial->db,
		insert => 'INSERT INTO t TABLE s',
		'join update' => 'UPDATE t SET b = s.b + 1 FROM s WHERE s.id = t.id',
		upsert => 'INSERT INTO t TABLE s ON CONFLICT (id) DO UPDATE SET b = excluded.b',
		merge => 'MERGE INTO t USING s ON s.id = t.id WHEN MATCHED THEN UPDATE SET b = s.b + 2',
		returning => 'WITH u AS (UPDATE t SET b = b + 1 RETURNING b) SELECT sum(b) FROM u',
		'update parents' => 'UPDATE t SET b = b + 1',
		'insert children' => 'INSERT INTO child SELECT id, 0 FROM s WHERE id % 2 = 0',
		'update children' => 'UPDATE child SET amount = amount + 1',
		'delete by subquery' => 'DELETE FROM child WHERE parent IN (SELECT id FROM s WHERE b % 4 = 0)',
		rewrite => 'ALTER TABLE t ALTER b TYPE numeric',
		'materialized view' => 'CREATE MATERIALIZED VIEW m AS TABLE s');
}

# work_mem follows the scale, so that the hash joins always have many batches.
sub scattered
{
	my ($trial) = @_;

	$trial->db->run(
		"CREATE TABLE s USING heap AS SELECT id, id::bigint AS b, md5(id::text) AS note
		 FROM generate_series(1, ${\ $trial->rows(5e6)}) id;
		 CREATE TABLE t $no_vacuum AS TABLE s; ALTER TABLE t ADD PRIMARY KEY (id);
		 SET work_mem = '${\ (64 + $trial->rows(4032))}kB'");
	return costs(
		$trial->db,
		'join update' => 'UPDATE t SET b = s.b + 1 FROM s WHERE s.id = t.id',
		'delete by subquery' => 'DELETE FROM t WHERE id IN (SELECT id FROM s WHERE b % 2 = 0)');
}

sub experiments
{
	return map { { name => $_, run => __PACKAGE__->can($_) } } qw(orders staging scattered);
}

1;
