# Portions Copyright (c) 2026, the pgundo contributors

# Logical replication from zheap to zheap, beside heap to heap.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $publisher = start_node(
	'publisher',
	allows_streaming => 'logical',
	conf => 'logical_decoding_work_mem = 64kB');
my $subscriber = start_node('subscriber');
my $connstr = $publisher->connstr . ' dbname=postgres';
my $others = q(
CREATE TABLE filtered (id int PRIMARY KEY, n int) USING zheap;
CREATE TABLE keyless (n int, note text) USING zheap;
ALTER TABLE keyless REPLICA IDENTITY FULL;);

create_twins($publisher);
create_twins($subscriber, rows => 0);
$publisher->safe_psql(
	'postgres', qq($others
CREATE PUBLICATION p FOR TABLE heap_twin, zheap_twin, keyless, filtered WHERE (id < 10)));
$subscriber->safe_psql(
	'postgres', qq($others
CREATE SUBSCRIPTION s CONNECTION '$connstr' PUBLICATION p
	WITH (streaming = parallel, two_phase = on)));
$subscriber->wait_for_subscription_sync($publisher, 's');
wait_until($subscriber, "subtwophasestate = 'e' FROM pg_subscription");

sub replicates
{
	my ($name, $sql) = @_;

	$publisher->safe_psql('postgres', $sql);
	$publisher->wait_for_catchup('s');
	is( twins_match($subscriber, "$name: the subscriber's tables agree"),
		$publisher->safe_psql('postgres', twins_digest('heap_twin')),
		"$name: with the publisher's");
	return;
}

replicates('the initial copy', '');
replicates('a streamed transaction', 'BEGIN;' . changes(1) . 'COMMIT');
replicates('a streamed abort',
	aborted_changes(2) . twins('DELETE FROM twin WHERE id = 5'));
replicates('PREPARE', 'BEGIN;' . changes(3) . "PREPARE TRANSACTION 'p'");
replicates('COMMIT PREPARED', "COMMIT PREPARED 'p'");

$publisher->safe_psql(
	'postgres', q(
INSERT INTO filtered VALUES (1, 1), (2, 2), (11, 11), (12, 12);
UPDATE filtered SET id = 21 WHERE id = 1;
UPDATE filtered SET id = 3 WHERE id = 11;
INSERT INTO keyless VALUES (1, 'a'), (1, 'a'), (2, NULL), (3, 'c');
UPDATE keyless SET note = 'b' WHERE n = 2;
DELETE FROM keyless WHERE n = 1));
$publisher->wait_for_catchup('s');
is($subscriber->safe_psql('postgres', 'TABLE filtered ORDER BY id'),
	"2|2\n3|11", 'a row filter');
is($subscriber->safe_psql('postgres', 'TABLE keyless ORDER BY n'),
	"2|b\n3|c", 'a table without a key');

settled_twins_match($subscriber, 'the subscriber has rolled back');
wait_for_discard($publisher);
is( $publisher->safe_psql(
		'postgres', 'SELECT count(*) FROM pg_replication_slots WHERE active'),
	1,
	'a logical slot holds back no undo');

done_testing();
