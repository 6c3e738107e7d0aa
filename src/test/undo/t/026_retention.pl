# Portions Copyright (c) 2026, the pgundo contributors

# A row keeps its xmin, and with it the commit timestamp and the origin: by a stamp if
# those are tracked, and else for undo_retention.  That keeps neither the space of
# deleted rows nor writers from theirs.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = start_node(
	'main',
	allows_streaming => 1,
	conf => "track_commit_timestamp = on\nautovacuum_freeze_max_age = 100000");

sub sql { return $node->safe_psql('postgres', shift); }

sql('CREATE EXTENSION pg_freespacemap');
is(sql('SHOW undo_retention'), -1, 'the setting has its default');
create_twins($node);
sql(    q(SELECT pg_replication_origin_create('elsewhere');
	SELECT pg_replication_origin_session_setup('elsewhere'); BEGIN;)
	  . twins('UPDATE twin SET n = 0 WHERE id = 1')
	  . 'COMMIT');

# Only a round that has found the deletion visible to all announces its space.
sub delete_and_wait
{
	my ($first) = @_;
	my $empty_pages =
	  "(SELECT count(*) FROM pg_freespace('zheap_twin') WHERE avail > 6000)";
	my $before = sql("SELECT $empty_pages");

	sql(twins("DELETE FROM twin WHERE id BETWEEN $first AND $first + 799"));
	wait_until($node, "$empty_pages > $before");
	return;
}

sub authors
{
	return split /\n/,
	  sql(
		twins(
			'SELECT xmin, c.* FROM twin, pg_xact_commit_timestamp_origin(xmin) c WHERE id = 1'
		));
}

delete_and_wait(1000);
my ($heap, $zheap) = authors();
like($heap, qr/\|1$/, 'the row came from the origin');
is($zheap, $heap, 'zheap knows when and whence');

reconfigure($node, 'undo_retention', '1h');
sql(aborted_changes(1));
settled_twins_match($node, 'stamped rows need no retention');
is((authors())[1], $heap, 'the stamp outlasts the undo');

$node->append_conf('postgresql.conf', 'track_commit_timestamp = off');
$node->restart;
my $xmin = 'SELECT xmin FROM zheap_twin WHERE id = 9001';
sql(twins('INSERT INTO twin VALUES (9001)'));
my $author = sql($xmin);
sql(twins('INSERT INTO twin VALUES (9002)') . twins('UPDATE twin SET n = n + 1 WHERE id = 9002') x 9);
ok( $node->poll_query_until('postgres', 'SELECT holder_type FROM pg_stat_undo', 'retention'),
	'the view names the reason');

sql(aborted_changes(2));
crash($node);
delete_and_wait(2000);
is(sql($xmin), $author, 'a crash does not end the retention');
twins_match($node, 'the tables agree while undo is retained');

reconfigure($node, 'undo_retention', '1s');
settled_twins_match($node, 'and once it has expired');

reconfigure($node, 'undo_retention', '1h');
sql('UPDATE zheap_twin SET n = 1 WHERE id = 1');
consume_xids($node, 51000);
ok($node->poll_query_until('postgres', 'SELECT segments = 0 FROM pg_stat_undo'),
	'retention does not lead to wraparound');

reconfigure($node, 'undo_max_size', '4MB');
my (undef, undef, $error) = $node->psql('postgres',
		"UPDATE zheap_twin SET note = repeat('a', 400);\n"
	  . "UPDATE zheap_twin SET note = translate(note, 'ab', 'ba');\n" x 15);
is($error, '', 'retention gives way to undo_max_size');

done_testing();
