# Copyright (c) 2026, the pgundo contributors

# An index entry must not be marked dead on the strength of a commit that a crash
# can still take back.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

plan skip_all => 'the WAL writer is held with a signal' if $windows_os;

# With checksums, the mark would bring a page image, and with that a flush.
my $node = start_node(
	'main',
	no_data_checksums => 1,
	conf => "zheap_cleaner = off\nundo_discard_delay = 1h\nenable_seqscan = off\nenable_bitmapscan = off\nbgwriter_lru_maxpages = 0");

sub sql { return $node->safe_psql('postgres', shift); }

sql('CREATE EXTENSION pg_buffercache');

# An update that needs room on the full page prunes the deleted row.
my %ways = (
	'a scan' => 'SELECT FROM t WHERE id = 1',
	'the planner' => 'EXPLAIN SELECT FROM t WHERE id < 3',
	'a scan after pruning' =>
	  "UPDATE t SET note = repeat('x', 190) WHERE id = 2; SELECT FROM t WHERE id = 1");
for my $way (sort keys %ways)
{
	sql(q(CREATE TABLE t (id int UNIQUE, note text) USING zheap;
		INSERT INTO t SELECT g, repeat('x', 100) FROM generate_series(1, 200) g;
		CREATE INDEX lookup ON t (id); ANALYZE t));
	sql('CHECKPOINT');

	my $wal_writer = sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'");
	kill 'STOP', $wal_writer or die "kill: $!";
	sql(qq(SET synchronous_commit = off; DELETE FROM t WHERE id = 1; SELECT 1; $ways{$way};
		SELECT pg_buffercache_evict_relation('lookup')));
	my $log_start = -s $node->logfile;
	kill 'KILL', $wal_writer or die "kill: $!";
	$node->wait_for_log(qr/database system is shut down/, $log_start);
	$node->stop('immediate', fail_ok => 1);
	$node->start;

	is(sql('SELECT count(*) FROM t WHERE id + 0 = 1'), 1, "$way: the deletion is lost");
	is(sql('SELECT count(*) FROM t WHERE id = 1'), 1, "$way: and the index finds the row");
	sql('DROP TABLE t');
}

# Marks are still set once they are safe.
sql('CREATE TABLE t USING zheap AS SELECT generate_series(1, 5000) id; CREATE INDEX ON t (id)');
sql('DELETE FROM t');
my $scan = 'EXPLAIN (ANALYZE) SELECT id FROM t WHERE id > 0';
like(sql($scan), qr/Heap Fetches: 5000\b/, 'a first scan meets the dead entries');
like(sql($scan), qr/Heap Fetches: 0\b/, 'and has marked them');

done_testing();
