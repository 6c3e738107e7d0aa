# Copyright (c) 2026, the pgundo contributors

# A KEY SHARE lock stays with its row, however the taking of it and a move of the
# row interleave.  And a deadlock over rows is found.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Races;
use Test::More;

my $node = start_race_node();

$node->safe_psql(
	'postgres', q{
CREATE TABLE t (id int PRIMARY KEY, indexed int, pad text) USING zheap;
CREATE INDEX ON t (abs(indexed));
INSERT INTO t SELECT g, 0, '' FROM generate_series(1, 1000) g;
});

my ($locker, $mover) = map { $node->background_psql('postgres', on_error_stop => 0) } 1 .. 2;

# Once both sessions are idle, is the row held by the locker, and by it alone?
sub check_locked
{
	my ($id, $name) = @_;
	my $free = "SELECT count(*) FROM (SELECT FROM t WHERE id = $id FOR UPDATE SKIP LOCKED) s";

	$_->query_safe('SELECT 1') for $locker, $mover;
	my $during = $node->safe_psql('postgres', $free);
	$locker->query_safe('COMMIT');
	return is("$during, then " . $node->safe_psql('postgres', $free), '0, then 1', $name);
}

start($mover, "UPDATE t SET pad = repeat('x', 500) WHERE id = 1", 'zheap-update-after-insert');
await('zheap-update-after-insert');
$locker->query_safe('BEGIN; SELECT FROM t WHERE id = 1 FOR KEY SHARE');
resume('zheap-update-after-insert');
check_locked(1, 'a lock taken between the halves of a move');

for my $ending ('COMMIT', 'ROLLBACK')
{
	$mover->query_safe('BEGIN; UPDATE t SET indexed = indexed + 1 WHERE id = 2');
	start($locker, 'BEGIN; SELECT FROM t WHERE id = 2 FOR KEY SHARE', 'zheap-lock-before-successor');
	await('zheap-lock-before-successor');
	$mover->query_safe($ending);
	$mover->query_safe('UPDATE t SET indexed = indexed + 1 WHERE id = 2');
	resume('zheap-lock-before-successor');
	check_locked(2, "a lock on its way to the new row at the mover's $ending");
}

# Having followed an update, the locker no longer goes by its snapshot.
$mover->query_safe("BEGIN; SELECT FROM t WHERE id = 3 FOR UPDATE; UPDATE t SET pad = '' WHERE id = 3");
start(
	$locker, 'BEGIN; SELECT FROM t WHERE id = 3 FOR KEY SHARE',
	'zheap-lock-after-last-version', 'zheap-lock-before-successor');
await('transactionid');
$mover->query_safe('COMMIT');
await('zheap-lock-after-last-version');
$mover->query_safe('BEGIN; UPDATE t SET indexed = 1 WHERE id = 3');
resume('zheap-lock-after-last-version');
await('zheap-lock-before-successor');
$mover->query_safe('COMMIT');
resume('zheap-lock-before-successor');
check_locked(3, 'the same for a lock on the last version');

$locker->query_safe("SET deadlock_timeout = '1h'; BEGIN; SELECT FROM t WHERE id = 4 FOR SHARE");
$mover->query_safe("SET deadlock_timeout = '10ms'; BEGIN; UPDATE t SET pad = '' WHERE id = 5");
start($locker, 'SELECT FROM t WHERE id = 5 FOR SHARE');
await('transactionid');
$mover->query('DELETE FROM t WHERE id = 4');
like($mover->{stderr}, qr/deadlock detected.*while deleting tuple \(0,4\)/s, 'a deadlock is found');
is($locker->query_safe('SELECT 1'), 1, 'and the other transaction goes on');

$_->quit for $locker, $mover;

done_testing();
