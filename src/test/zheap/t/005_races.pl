# Copyright (c) 2026, the pgundo contributors

# A second writer gets in while the first has let go of the page.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Races;
use Test::More;

my $node = start_race_node();

# Stop $first at an injection point, run $second, and let $first finish.
sub interleave
{
	my ($point, $first, $second) = @_;
	my $session = $node->background_psql('postgres');

	$node->safe_psql(
		'postgres', q{
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int, v int, pad text) USING zheap;
INSERT INTO t SELECT g, 0, '' FROM generate_series(1, 1000) g;
CREATE UNIQUE INDEX ON t (id);
});
	start($session, $first, $point);
	await($point);
	$node->safe_psql('postgres', $second);
	resume($point);

	my $changed = $session->query_safe('SELECT :ROW_COUNT');
	$session->quit;
	return "$changed|" . $node->safe_psql('postgres', 'SELECT count(*), sum(v) FROM t');
}

my $others = 'UPDATE t SET v = 100 WHERE id = 20; DELETE FROM t WHERE id = 30; UPDATE t SET v = 7 WHERE id = 40';

is(interleave('zheap-batch-before-flush', 'UPDATE t SET v = v + 1 WHERE v <> 7', $others),
	'998|999|1105', 'a batch of updates rechecks the rows that changed');
is(interleave('zheap-batch-before-flush', 'DELETE FROM t WHERE v <> 7', $others),
	'998|1|7', 'a batch of deletes rechecks the rows that changed');

my $move = "UPDATE t SET v = v + 1, pad = repeat('x', 500) WHERE id = 1";
is(interleave('zheap-update-after-insert', $move, 'UPDATE t SET v = 10 WHERE id = 1'),
	'1|1000|11', 'a move that is overtaken by an update starts again');
is(interleave('zheap-update-after-insert', $move, 'DELETE FROM t WHERE id = 1'),
	'0|999|0', 'a move that is overtaken by a delete leaves no row');

done_testing();
