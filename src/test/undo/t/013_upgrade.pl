# Portions Copyright (c) 2026, the pgundo contributors

# pg_upgrade between two clusters that have undo.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

need_injection_points();

my $old = start_node('old');
create_twins($old);
$old->safe_psql('postgres', 'CREATE DATABASE unlogged');
create_twins($old, database => 'unlogged', persistence => 'UNLOGGED');

my %new = map { $_ => new_node($_) } qw(copy link swap);

owe_rollback($old, aborted_changes(1));
$old->stop;
command_checks_all(
	upgrade_command($old, $new{copy}, '--copy'),
	1, [qr/The source cluster has rollbacks pending/],
	[], 'pg_upgrade refuses while a rollback is pending');

# Committed undo is no obstacle, even if it has not been discarded.
$old->start;
wait_for_discard($old);
my $reader = open_transaction($old);
$old->safe_psql($_, twins('UPDATE twin SET n = n + 1'))
  for qw(postgres unlogged);
my $digest = twins_match($old, 'the old cluster');
my $round = 1;
$old->stop;
$reader->quit;

# The last two use up their source.
for my $mode (qw(copy link swap))
{
	my $new = $new{$mode};

	if ($mode eq 'swap')
	{
		$old = $new{copy};
		$old->start;
		$digest = twins_match($old, 'the upgraded cluster');
		$old->stop;
	}
	command_ok(upgrade_command($old, $new, "--$mode"), "pg_upgrade --$mode");
	$new->start;
	is(twins_match($new, "$mode: the tables agree"),
		$digest, "$mode: with the old cluster's");
	for my $database (qw(postgres unlogged))
	{
		$new->safe_psql($database,
			aborted_changes(++$round) . 'BEGIN;' . changes(++$round) . 'COMMIT');
		settled_twins_match($new, "$mode: writes in $database", $database);
	}
	is( $new->safe_psql(
			'postgres',
			"SELECT age(relfrozenxid) < 10000 FROM pg_class WHERE relname = 'zheap_twin'"),
		't',
		"$mode: the table does not look old");
	misses_no_undo($new);
	$new->stop;
}

done_testing();
