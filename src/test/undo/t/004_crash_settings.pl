# Portions Copyright (c) 2026, the pgundo contributors

# Recovery under settings that change how pages are logged or read.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

# So few buffers that table and undo pages are evicted and read back.
my $node = start_node('main', conf => 'shared_buffers = 512kB');
my $round = 0;

is($node->safe_psql('postgres', 'SHOW wal_level'), 'minimal', 'wal_level');
for my $threshold (qw(0 1GB))
{
	$node->safe_psql('postgres',
			"SET wal_skip_threshold = '$threshold'; BEGIN;"
		  . twins('DROP TABLE IF EXISTS twin')
		  . create_twins()
		  . changes(++$round)
		  . 'COMMIT');
	crash($node);
	settled_twins_match($node,
		"a table that skipped WAL, wal_skip_threshold = $threshold");
}

# The new file is left behind, and no WAL mends its torn page.
my $writer = open_transaction($node,
		twins('TRUNCATE twin')
	  . twins('INSERT INTO twin SELECT generate_series(1, 20000)')
	  . twins('UPDATE twin SET n = 1'));
my $orphan = $writer->query_safe("SELECT pg_relation_filepath('zheap_twin')");
$node->stop('immediate');
$writer->quit;
overwrite($node, $orphan, 512, '?' x 512);
$node->start;
settled_twins_match($node, 'a crash while a table skips WAL');

my @methods = split /\n/,
  $node->safe_psql('postgres',
	"SELECT unnest(enumvals) FROM pg_settings WHERE name = 'io_method'");
for my $conf ((map { "io_method = $_" } @methods),
	"io_method = sync\nfull_page_writes = off")
{
	$node->append_conf('postgresql.conf', $conf);
	$node->restart;
	$writer = open_transaction($node, twins('UPDATE twin SET n = n + 1'));
	$node->safe_psql('postgres', 'CHECKPOINT');
	$writer->query_safe(changes(++$round) . 'COMMIT');
	wait_for_discard($node);
	$writer->query_safe('BEGIN;' . changes(++$round));
	crash($node, $writer);
	settled_twins_match($node, $conf =~ s/\n/, /r);
}

# Single-user mode recovers, writes, and has VACUUM do the workers' job.
$writer = open_transaction($node, changes(++$round));
$node->safe_psql('postgres', 'CHECKPOINT');
$node->stop('immediate');
$writer->quit;

my $script = join "\n", twins('UPDATE twin SET n = 7 WHERE id < 100'),
  aborted_changes(++$round) =~ s/\n/ /gr, 'VACUUM FREEZE',
  "SELECT 'segments=' || segments FROM pg_stat_undo", '';
my ($output, $log);
ok( IPC::Run::run(
		[
			'postgres', '--single', '-D', $node->data_dir,
			'-c', 'exit_on_error=on', 'postgres'
		],
		'<', \$script, '>', \$output, '2>', \$log),
	'single-user mode runs') or diag $log;
like($output, qr/"segments=0"/, 'and discards undo');
$node->start;
settled_twins_match($node, 'after single-user mode');
misses_no_undo($node);

done_testing();
