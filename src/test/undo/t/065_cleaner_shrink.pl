# Portions Copyright (c) 2026, the pgundo contributors

# The cleaner gives a B-tree's free pages back to the file system.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use CleanerTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_cleaned_node(allows_streaming => 1);
sql('CREATE EXTENSION pg_freespacemap');
my $standby = start_standby('standby', $node);
my $by_index = 'SET enable_seqscan = off; SET enable_bitmapscan = off;';
my $point = 'btree-after-page-move';

# Long keys make a tree of four levels.
sub create_queue
{
	my ($name, $kind, $options) = @_;

	work_for(
		"CREATE ${\ ($kind // '')} TABLE $name (id int, key text COLLATE \"C\") ${\ ($options // '')};
		 ALTER TABLE $name ALTER key SET STORAGE PLAIN; CREATE INDEX ${name}_key ON $name (key);
		 INSERT INTO $name SELECT g, repeat('k', 400) || to_char(g, '00000') FROM generate_series(1, 6000) g");
	return pages("${name}_key");
}

sub wait_until_shrunk
{
	my ($name, $limit) = @_;

	wait_until($node, "pg_relation_size('${name}_key') / 8192 <= $limit");
	wait_for_cleaner($node);
	return;
}

sub ends_of
{
	my ($name) = @_;

	return "$by_index SELECT count(*), min(id), max(id) FROM (SELECT id FROM $name ORDER BY key) t;
		SELECT count(*) FROM (SELECT id FROM $name ORDER BY key DESC) t";
}

# These sessions have cached where the root is.
my $full = create_queue('queue');
$node->wait_for_catchup($standby);
my @sessions = map { $_->background_psql('postgres') } $node, $standby;
$_->query_safe(ends_of('queue')) for @sessions;

sql('DELETE FROM queue WHERE id <= 4500');
wait_until_shrunk('queue', $full * 0.3);
is_clean('queue', 'a shrunken index is sound', "key > ''");
$node->wait_for_catchup($standby);
is($_->query_safe(ends_of('queue')), "1500|4501|6000\n1500", 'and is read in both directions') for @sessions;
is($standby->safe_psql('postgres', "SELECT pg_relation_size('queue_key') / 8192 FROM bt_index_check('queue_key', true)"),
	pages('queue_key'), 'the standby has followed');

sql('DELETE FROM queue WHERE id < 6000');
wait_until_shrunk('queue', 31);
$node->wait_for_catchup($standby);
is($_->query_safe(ends_of('queue')), "1|6000|6000\n1", 'the root and the fast root move too') for @sessions;
work_for("INSERT INTO queue SELECT g, md5(g::text) FROM generate_series(1, 20000) g");
is_clean('queue', 'it grows again', "key > ''");
$_->quit for @sessions;
$standby->stop;

# The reader has committed, so only its predicate lock is left, on a leaf that then moves.
create_queue('watched');
sql('CREATE TABLE flag AS SELECT 0 n');
my $gap = "repeat('k', 400) || ' 05990 gap'";
stop_cleaners();
sql('DELETE FROM watched WHERE id <= 4500');
wait_for_discard($node);
my $user = $node->background_psql('postgres');
$user->query_safe("BEGIN; SELECT FROM watched WHERE key = ''");
reconfigure($node, 'zheap_cleaner', 'on');
wait_until($node, "count(*) > $full / 2 FROM pg_freespace('watched_key') WHERE avail > 0");
is(pages('watched_key'), $full, 'an index that is in use keeps its size');

my $writer = $node->background_psql('postgres', on_error_stop => 0);
$writer->query_safe('BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT n FROM flag');
sql("BEGIN ISOLATION LEVEL SERIALIZABLE; $by_index SELECT FROM watched WHERE key = $gap;
	UPDATE flag SET n = 1; COMMIT");
$user->quit;
wait_until($node, "pg_relation_size('watched_key') / 8192 <= $full * 0.3");
$writer->query("INSERT INTO watched VALUES (0, $gap); COMMIT");
like($writer->{stderr}, qr/could not serialize access/, 'predicate locks move with their page');
$writer->quit;

create_queue('kept', '', 'WITH (vacuum_truncate = off)');
create_queue('fleeting', 'UNLOGGED');
sql('DELETE FROM kept WHERE id <= 4500; DELETE FROM fleeting WHERE id % 1000 < 750');
wait_until_shrunk('fleeting', $full * 0.35);
is_clean('fleeting', 'an unlogged index shrinks', "key > ''");
is(pages('kept_key'), $full, 'but none against vacuum_truncate');

create_queue('crashed');
attach($node, $point, 'wait');
sql('DELETE FROM crashed WHERE id <= 4500');
$node->wait_for_event('zheap cleaner', $point);
$node->append_conf('postgresql.conf', 'zheap_cleaner = off');
crash($node);
is(sql("SELECT count(*) FROM bt_index_parent_check('crashed_key', true, true); " . ends_of('crashed')),
	"1\n1500|4501|6000\n1500", 'a crash between two moves leaves the index whole');

# Failing after each move, the cleaner never gets to truncate.
sql('VACUUM crashed');
attach($node, $point, 'error');
reconfigure($node, 'zheap_cleaner', 'on');
$node->wait_for_log(qr/WARNING: .*$point/);
is(sql("SELECT count(*) FROM bt_index_parent_check('crashed_key', true, true); " . ends_of('crashed')),
	"1\n1500|4501|6000\n1500", 'so does an error');
detach($node, $point);
wait_until_shrunk('crashed', $full * 0.3);
is_clean('crashed', 'and the work is finished later', "key > ''");

is_deeply([ grep { !/$point/ } slurp_file($node->logfile) =~ /WARNING: .*/g ], [], 'nothing else has failed');

done_testing();
