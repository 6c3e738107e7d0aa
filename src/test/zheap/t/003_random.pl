# Copyright (c) 2026, the pgundo contributors

# Random concurrent transactions do the same to a heap and a zheap table, and
# must see the same in both.  ZHEAP_SEED and ZHEAP_STEPS vary the run.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $seed = $ENV{ZHEAP_SEED} // 1;
my $steps = $ENV{ZHEAP_STEPS} // 1500;
srand($seed);

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "undo_discard_delay = 20ms\nlog_statement = none");
$node->start;

# One slot a page, so that the slot array grows and the shared chain is used.
$node->safe_psql(
	'postgres', q{
CREATE TABLE h (id int PRIMARY KEY, k int, v int, pad text) USING heap;
CREATE TABLE z (LIKE h INCLUDING ALL) USING zheap WITH (transaction_slots = 1);
CREATE INDEX ON h (k);
CREATE INDEX ON z (k);
CREATE INDEX ON h (v, k) WHERE k < 5;
CREATE INDEX ON z (v, k) WHERE k < 5;
INSERT INTO h SELECT g, g % 10, 0, repeat('x', g % 90) FROM generate_series(1, 300) g;
INSERT INTO z SELECT * FROM h;
CREATE SEQUENCE ids START 301;

-- What a statement returns, or the state that it fails with.
CREATE FUNCTION outcome(statement text, target text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format('WITH r AS (%s) SELECT md5(string_agg(r::text, '','' ORDER BY r::text)) FROM r',
				   replace(statement, '@', target)) INTO result;
	RETURN result;
EXCEPTION WHEN serialization_failure OR lock_not_available THEN
	RETURN 'refused';
END $$;

CREATE FUNCTION agree(statement text) RETURNS bool LANGUAGE sql AS
$$ SELECT outcome(statement, 'h') IS NOT DISTINCT FROM outcome(statement, 'z') $$;
});

sub pick { my @choices = @_; return $choices[ int rand @choices ]; }

# Rows are locked with SKIP LOCKED first, so that nobody ever waits.
sub random_statement
{
	my $low = int rand 320;
	my $rows = "id BETWEEN $low AND " . ($low + pick(0, 0, 3, 20));
	my $free = "id = ANY (ARRAY(SELECT id FROM @ WHERE $rows ORDER BY id FOR %s SKIP LOCKED))";
	my $update = sub { "UPDATE @ SET $_[0] WHERE " . sprintf($free, 'NO KEY UPDATE') . ' RETURNING old, new' };
	my $length = pick(0, 10, 100, 400, 3000);

	return pick(
		$update->('v = v + 1'),
		$update->('v = v + 1'),
		$update->('k = (k + 1) % 10'),
		$update->('k = (k + 9) % 10, v = v % 2'),
		$update->("pad = (SELECT left(string_agg(md5(g::text), ''), $length) FROM generate_series(1, 100) g)"),
		"DELETE FROM @ WHERE id = $low AND " . sprintf($free, 'UPDATE') . ' RETURNING *',
		"INSERT INTO @ VALUES (currval('ids'), 1, 0, 'new') RETURNING *",
		"SELECT * FROM @ WHERE $rows ORDER BY id FOR "
		  . pick('KEY SHARE', 'SHARE', 'NO KEY UPDATE', 'UPDATE') . ' SKIP LOCKED',
		'SELECT * FROM @',
		'SELECT * FROM @ WHERE k = ' . int rand 10,
		'SELECT k FROM @ WHERE k > ' . int rand 10,
		'SELECT v, k FROM @ WHERE k < 5 AND v >= ' . int rand 3,
		"SELECT * FROM @ WHERE $rows");
}

my @sessions = map { { psql => $node->background_psql('postgres'), depth => 0 } } 1 .. 8;
$_->{psql}->set_query_timer_restart for @sessions;
my @disagreements;

for my $step (1 .. $steps)
{
	my $session = pick(@sessions);
	my $dice = rand;
	my $control;

	if ($session->{depth} == 0)
	{
		$control = 'BEGIN ISOLATION LEVEL ' . pick('READ COMMITTED', 'REPEATABLE READ');
		$control .= '; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = ' . pick('on', 'off');
		$control = "VACUUM z; $control" if $dice < 0.3;
		$session->{depth} = 1;
	}
	elsif ($dice < 0.12)
	{
		$control = pick('COMMIT', 'COMMIT', 'ROLLBACK');
		$session->{depth} = 0;
	}
	elsif ($dice < 0.18)
	{
		$control = 'SAVEPOINT s';
		$session->{depth}++;
	}
	elsif ($dice < 0.26 && $session->{depth} > 1)
	{
		$control = pick('RELEASE s', 'ROLLBACK TO s; RELEASE s');
		$session->{depth}--;
	}

	if (defined $control)
	{
		$session->{psql}->query_safe($control);
		next;
	}

	my $statement = random_statement();
	my $agrees = $session->{psql}->query_safe(
		"SELECT agree(\$q\$$statement\$q\$) FROM nextval('ids')");
	push @disagreements, "step $step: $statement" if $agrees ne 't';
}
is_deeply(\@disagreements, [], "heap and zheap agree at each step, with seed $seed");

$_->{psql}->quit for @sessions;
$node->safe_psql('postgres', 'VACUUM z');
is($node->safe_psql('postgres', q{SELECT agree('SELECT * FROM @')}), 't', 'and at the end');

done_testing();
