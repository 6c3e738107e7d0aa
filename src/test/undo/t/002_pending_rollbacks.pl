# Portions Copyright (c) 2026, the pgundo contributors

# Commands that copy or remove files while a rollback is pending.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $node = start_node('main', conf => 'allow_in_place_tablespaces = on');
$node->safe_psql('postgres',
	"CREATE TABLESPACE other LOCATION ''; CREATE DATABASE source");
create_twins($node, database => 'source');
create_twins($node);

my $round = 0;

sub with_rollback_pending
{
	my ($database, $sql) = @_;

	owe_rollback($node, aborted_changes(++$round), $database);
	$node->safe_psql('postgres', $sql);
	detach($node, 'undo-before-revert');
	wait_for_discard($node);
	return;
}

for my $strategy (qw(wal_log file_copy))
{
	with_rollback_pending('source',
		"CREATE DATABASE $strategy TEMPLATE source STRATEGY $strategy");
	twins_match($node, "CREATE DATABASE by $strategy", $strategy);
}

with_rollback_pending('source', 'ALTER DATABASE source SET TABLESPACE other');
twins_match($node, 'moving a database', 'source');

with_rollback_pending('source', 'DROP DATABASE source');

for my $sql (
	'ALTER TABLE twin SET TABLESPACE other',
	'VACUUM FULL twin',
	'ALTER TABLE twin SET UNLOGGED; ALTER TABLE twin SET LOGGED',
	'DELETE FROM twin WHERE abs(id) > 1000; VACUUM twin')
{
	with_rollback_pending('postgres', twins($sql));
	twins_match($node, $sql);
}

my $reader = open_transaction($node);
$node->safe_psql('postgres',
		'BEGIN;'
	  . changes(++$round)
	  . twins('ALTER TABLE twin SET TABLESPACE pg_default')
	  . 'COMMIT');
twins_match($reader, 'an old snapshot reads undo through the moved file');
$reader->quit;
settled_twins_match($node, 'an aborted subtransaction does not move along');

with_rollback_pending('postgres', twins('DROP TABLE twin') . create_twins());
twins_match($node, 'DROP TABLE');

unlike(
	slurp_file($node->logfile),
	qr/WARNING:  (?!error triggered for injection point)/,
	'the workers missed no file');

crash($node);
settled_twins_match($node, 'all of this can be replayed');
twins_match($node, "the copy by $_ too", $_) for qw(wal_log file_copy);

done_testing();
