# Portions Copyright (c) 2026, the pgundo contributors

# A conversion that cannot write its copy leaves the old table, and nothing else.  A limit
# on the size of files stands for the full disk.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use ConvertTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

plan skip_all => 'needs ulimit' if $windows_os;

my $node = start_node('main', allows_streaming => 1, extra => ['--wal-segsize=1']);

sub sql { return $node->safe_psql('postgres', shift); }

sub restart_with_room_for
{
	my ($bytes) = @_;

	wait_for_discard($node);
	$node->stop;
	system_or_bail('sh', '-c', 'ulimit -f "$0" && exec "$@"', int($bytes / 512),
		'pg_ctl', '--wait', '--pgdata' => $node->data_dir, '--log' => $node->logfile, 'start');
	$node->_update_pid(1);
	return;
}

sub fails_cleanly
{
	my ($from, $to, $what) = @_;
	my (undef, undef, $error) = $node->psql('postgres', convert($to));

	like($error, qr/ERROR: .*could not (extend|write)/, "to $to, with no room for $what");
	is(leftovers($node), '', 'nothing is left');
	$node->stop;
	$node->start;
	is_sound($node, $from, "no room for $what");
	sql(convert($to));
	is_sound($node, $to, 'with room again');
	return;
}

sql('CREATE EXTENSION amcheck');
create_twins($node, rows => 60_000);
my $size = sql("SELECT pg_relation_size('zheap_twin')");

restart_with_room_for($size);
fails_cleanly('zheap', 'heap', 'the table');

sql('CREATE INDEX ON zheap_twin (note, n) WITH (fillfactor = 30)');
restart_with_room_for(2 * $size);
fails_cleanly('heap', 'zheap', 'an index');

done_testing();
