# Portions Copyright (c) 2026, the pgundo contributors

# Every way to change rows leaves their past whole, beside a cleaner that is at work.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use HistoryTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

my $node = use_node(start_node('main', allows_streaming => 1));
my $standby = start_standby('standby', $node);
my $long = "(SELECT string_agg(md5(g || '.' || id), '') FROM generate_series(1, 150) g)";
my @notes;

sql(twins('CREATE TABLE twin (id int PRIMARY KEY, n int, pad text, v int8, note text) USING heap')
	  . 'ALTER TABLE zheap_twin SET ACCESS METHOD zheap, SET (keep_history);'
	  . 'CREATE INDEX ON zheap_twin (n); CREATE EXTENSION amcheck');

sub change
{
	for my $statements (@_)
	{
		sql(twins($statements));
		push @notes, note_rows();
	}
	return;
}

# Updates of whole pages are taken back together, until something sets a row apart.
my $all = 'UPDATE twin SET v = v * 3 + id';
change(
	"INSERT INTO twin SELECT g, g, repeat('x', g / 500 * 150), g FROM generate_series(1, 900) g",
	($all) x 2,
	(map { ($_, $all) } 'UPDATE twin SET v = v',
		'UPDATE twin SET v = -v WHERE id % 100 < 70',
		'UPDATE twin SET v = v + 1 WHERE id % 100 > 5',
		"UPDATE twin SET pad = translate(pad, 'x', 'y')",
		"UPDATE twin SET pad = overlay(pad PLACING 'abcdefghijklm' FROM 3) WHERE id >= 500",
		'UPDATE twin SET v = v + 1, pad = CASE WHEN id % 40 = 0 THEN NULL ELSE pad END',
		'UPDATE twin SET n = n + (id % 7 = 0)::int',
		'DELETE FROM twin WHERE id % 50 = 0',
		"BEGIN; SELECT FROM twin WHERE id % 9 = 0 FOR SHARE; $all; SAVEPOINT s; $all; ROLLBACK TO s; COMMIT"),
	"BEGIN; $all; ROLLBACK");

# A summary in undo must not lead past what only the other rows of a page have had done.
sql(twins("UPDATE twin SET v = v + $_ WHERE id % 100 = 7")) for 1 .. 20;
change(($all) x 17);

# Keys that change in place and come back, long values, and changes that are put off
change(
	'UPDATE twin SET n = 1000 - n',
	'UPDATE twin SET n = 1000 - n WHERE id % 2 = 0',
	'BEGIN; UPDATE twin SET n = 5; ROLLBACK',
	"UPDATE twin SET note = $long WHERE id % 30 = 1",
	"UPDATE twin SET note = note || 'x', n = n + 1 WHERE id % 60 = 1",
	'UPDATE twin SET id = -id WHERE id % 11 = 1',
	'UPDATE twin SET n = n + g FROM generate_series(1, 900, 3) g WHERE id = g',
	'INSERT INTO twin SELECT g, 20 FROM generate_series(1, 950, 2) g ON CONFLICT (id) DO UPDATE SET n = 30',
	'MERGE INTO twin USING generate_series(1, 990, 5) g ON id = g WHEN MATCHED AND g < 500 THEN DELETE
	 WHEN MATCHED THEN UPDATE SET note = NULL, n = 40 WHEN NOT MATCHED THEN INSERT VALUES (g, g)');

sub let_cleaner_work
{
	my $xid = sql('SELECT pg_current_xact_id()');

	wait_until($node, "horizon > '$xid' FROM pg_stat_undo");
	my $rounds = sql('SELECT rounds FROM pg_stat_zheap_cleaner');
	wait_until($node, "rounds > $rounds OR pg_current_xact_id() IS NULL FROM pg_stat_zheap_cleaner");
	return;
}

let_cleaner_work();
all_read_back(\@notes, 'each time has its rows');
splice @notes, 0, -10;

my $rekeyed = 'SELECT count(*), sum(n) FROM zheap_twin @t WHERE n BETWEEN 10 AND 900';
is( as_of(
		$notes[0][0], "SET enable_seqscan = off; SET enable_bitmapscan = off;
		BEGIN ISOLATION LEVEL SERIALIZABLE; $rekeyed"),
	as_of($notes[0][0], "SET enable_indexscan = off; SET enable_bitmapscan = off; $rekeyed"),
	'old keys are found under SERIALIZABLE');

# The past of the table itself restores it, long values included.
my $restored = $notes[5];
as_of(
	$restored->[0], 'BEGIN; DELETE FROM zheap_twin WHERE id % 4 = 1;
	MERGE INTO zheap_twin t USING zheap_twin @t o ON o.id = t.id
	WHEN MATCHED THEN UPDATE SET n = o.n, pad = o.pad, v = o.v, note = o.note
	WHEN NOT MATCHED THEN INSERT VALUES (o.*)
	WHEN NOT MATCHED BY SOURCE THEN DELETE; COMMIT');
push @notes, [ now(), $restored->[1] ];

sql('VACUUM (INDEX_CLEANUP on) zheap_twin');
all_read_back(\@notes, 'after a repair and VACUUM');
$node->wait_for_catchup($standby);
all_read_back(\@notes, 'on a standby', $standby);
crash($node);
all_read_back(\@notes, 'after a crash');

sql('DELETE FROM zheap_twin WHERE id = 2; INSERT INTO zheap_twin SELECT * FROM zheap_twin'
	  . " FOR SYSTEM_TIME AS OF $notes[-1][0] WHERE id = 2");
reconfigure($node, 'history_retention', '0');
wait_for_discard($node);
sql('VACUUM (INDEX_CLEANUP on) zheap_twin');
all_read_back([ [ 'now()', $restored->[1] ] ], 'what was restored outlasts its source');
is(sql("SELECT count(*) FROM verify_zheap('zheap_twin'); SELECT bt_index_check('zheap_twin_n_idx', true)"),
	"0\n", 'and is sound');

done_testing();
