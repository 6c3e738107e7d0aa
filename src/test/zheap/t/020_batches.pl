# Copyright (c) 2026, the pgundo contributors

# Statements that go a page at a time leave the same rows as those that go a row
# at a time: alone, amid other transactions, and after a crash.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf',
	"wal_consistency_checking = 'zheap,undo'\nautovacuum = off\nzheap_cleaner = off");
$node->start;

# A row trigger rules out batches, and one that runs a query has no change put off.
# Statements name the table as TBL.
my @tables = qw(paged single deferred);
$node->safe_psql(
	'postgres', q{
CREATE TABLE paged (id int, v float8 CHECK (v > -1e6), pad text) USING zheap;
CREATE TABLE single (LIKE paged INCLUDING ALL) USING zheap;
CREATE TABLE deferred (LIKE paged INCLUDING ALL) USING zheap;
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN PERFORM 1; RETURN coalesce(NEW, OLD); END';
CREATE TRIGGER nothing BEFORE INSERT OR UPDATE OR DELETE ON single
  FOR EACH ROW EXECUTE FUNCTION nothing();
CREATE TRIGGER nothing AFTER INSERT OR UPDATE OR DELETE ON deferred
  FOR EACH ROW WHEN (false) EXECUTE FUNCTION nothing();
});

sub on_table
{
	my ($sql, $table) = @_;
	return $sql =~ s/\bTBL\b/$table/gr;
}

my $digest = "SELECT count(*), md5(string_agg(t::text, '' ORDER BY id)) FROM TBL t";

sub tables_agree
{
	my ($name) = @_;
	my ($paged, $single, $deferred) = map { $node->safe_psql('postgres', on_table($digest, $_)) } @tables;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is("$paged $deferred", "$single $single", $name);
}

sub wal_records
{
	my ($sql, $table) = @_;
	my $plan = $node->safe_psql('postgres',
		'SELECT setseed(0); EXPLAIN (ANALYZE, WAL) ' . on_table($sql, $table));

	return $plan =~ /WAL: records=(\d+)/ ? $1 : die "no WAL in $plan";
}

foreach my $sql (
	"INSERT INTO TBL SELECT g, g, repeat('x', 20) FROM generate_series(1, 3000) g",
	'UPDATE TBL SET v = v + 1',
	'UPDATE TBL SET v = random()',
	'UPDATE TBL SET pad = NULL WHERE id % 3 = 0',
	"UPDATE TBL SET pad = 'y' WHERE id % 3 = 0",
	'DELETE FROM TBL WHERE id % 4 = 1')
{
	$node->safe_psql('postgres', 'VACUUM (DISABLE_PAGE_SKIPPING)');
	my ($paged, $single, $deferred) = map { wal_records($sql, $_) } @tables;

	cmp_ok($paged * 10, '<', $single, "goes a page at a time: $sql");
	cmp_ok($deferred * 10, '<', $single, 'and so it does under a trigger') unless $sql =~ /INSERT|'y'/;
	tables_agree('and leaves the same rows');
}

# The first row of each page then has a record of its own.
cmp_ok(wal_records('UPDATE TBL SET v = v WHERE pg_try_advisory_xact_lock(1)', 'paged'),
	'>', 1.2 * wal_records('UPDATE TBL SET v = v', 'paged'), 'a function with effects rules out batches');

$node->safe_psql('postgres', 'SELECT FROM paged FOR KEY SHARE');
cmp_ok(wal_records('UPDATE TBL SET v = v', 'paged') * 1.2,
	'<', wal_records('UPDATE TBL SET v = v WHERE pg_try_advisory_xact_lock(1)', 'paged'),
	'locks that have ended do not');

# Some of these rows outgrow their page, and some need TOAST.
$node->safe_psql('postgres',
	on_table("UPDATE TBL SET pad = repeat(md5(id::text), id % 5 + (id % 97 = 0)::int * 9000)", $_))
  for @tables;
tables_agree('rows that leave a batch');

foreach my $table (@tables)
{
	my (undef, undef, $error) = $node->psql('postgres',
		on_table('UPDATE TBL SET v = CASE id WHEN 2000 THEN -1e7 ELSE 0 END', $table));

	like($error, qr/violates check constraint/, "an error in mid-statement on $table");
}
tables_agree('takes back the earlier rows');

# The statement meets committed, aborted and locked rows while it waits.
my %seen;
foreach my $table (@tables)
{
	my ($reader, $committer, $aborter, $writer) = map { $node->background_psql('postgres') } 1 .. 4;
	my $read = on_table($digest, $table);
	my $before = $reader->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; $read");

	$committer->query_safe(
		on_table(
			'BEGIN; UPDATE TBL SET v = -5 WHERE id % 50 = 0; DELETE FROM TBL WHERE id % 70 = 2',
			$table));
	$aborter->query_safe(
		on_table(
			'BEGIN; UPDATE TBL SET v = -7 WHERE id % 100 = 3; SELECT count(*) FROM
			 (SELECT FROM TBL WHERE id % 100 = 7 FOR SHARE) locked', $table));
	$writer->query_until(qr/started/,
		"\\echo started\n" . on_table('UPDATE TBL SET v = v + 10 WHERE v >= 0;', $table)
		  . "\n\\set changed :ROW_COUNT\n");
	$node->wait_for_event('client backend', 'transactionid');
	$aborter->query_safe('ROLLBACK');
	$committer->query_safe('COMMIT');

	$seen{$table} = $writer->query_safe('SELECT :changed');
	is($reader->query_safe($read), $before, "an old snapshot of $table stays as it was");
	$_->quit for $reader, $committer, $aborter, $writer;
}
is($seen{paged}, $seen{single}, 'a contended update counts the same rows');
tables_agree('and leaves the same rows');

my $committed = $node->safe_psql('postgres', on_table($digest, 'single'));
my $unfinished = $node->background_psql('postgres');
$unfinished->query_safe('BEGIN');
$unfinished->query_safe(
	on_table(
		"INSERT INTO TBL SELECT g, g, '' FROM generate_series(4000, 6000) g;
		 UPDATE TBL SET v = 1, pad = 'z'; DELETE FROM TBL WHERE id % 2 = 0", $_)) for @tables;
$node->safe_psql('postgres', 'SELECT pg_switch_wal()');
$node->stop('immediate');
$unfinished->{run}->finish;
$node->start;

foreach my $stage ('SELECT', 'VACUUM (DISABLE_PAGE_SKIPPING) paged, single')
{
	$node->safe_psql('postgres', $stage);
	is($node->safe_psql('postgres', on_table($digest, $_)),
		$committed, "$_ has its committed rows after a crash and $stage")
	  for @tables;
}

done_testing();
