# Portions Copyright (c) 2026, the pgundo contributors

# pg_upgrade from the stock PostgreSQL whose prefix "oldinstall" names.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use UndoTest;

plan skip_all => 'oldinstall names no other installation'
  if !$ENV{oldinstall};

my $old =
  PostgreSQL::Test::Cluster->new('old', install_path => $ENV{oldinstall});
my @initdb = (extra => [ '--data-checksums', '--locale=C', '--encoding=UTF8' ]);
$old->init(@initdb);
$old->start;
$old->safe_psql('postgres', create_twins() =~ s/USING \w+//gr);
my $digest = $old->safe_psql('postgres', twins_digest('heap_twin'));
$old->stop;

# The manual's way back.
sub goes_back
{
	my ($new) = @_;
	my $stock = PostgreSQL::Test::Cluster->new('stock',
		install_path => $ENV{oldinstall});
	my ($dump) = run_command(
		[ 'pg_dump', '--no-table-access-method', $new->connstr('postgres') ]);

	$stock->init(@initdb);
	$stock->start;
	$stock->safe_psql('postgres', $dump);
	is( twins_match($stock, 'stock restores a dump'),
		twins_match($new, 'of zheap tables'),
		'with their rows');
	$stock->stop;
	return;
}

for my $mode (qw(copy link))
{
	my $new = new_node($mode, @initdb);

	# The new cluster's own horizon must not judge the old one's xids.
	$new->start;
	$new->safe_psql('postgres',
			"SELECT pg_current_xact_id();\n" x 200
		  . create_twins()
		  . twins('DROP TABLE twin'));
	wait_for_discard($new);
	$new->stop;

	command_ok(upgrade_command($old, $new, "--$mode"), "pg_upgrade --$mode");
	$new->start;
	$new->safe_psql('postgres',
		'ALTER TABLE zheap_twin SET ACCESS METHOD zheap');
	is(twins_match($new, "$mode: a table can be converted"),
		$digest, "$mode: with its rows");
	$new->safe_psql('postgres',
		aborted_changes(1) . 'BEGIN;' . changes(2) . 'COMMIT');
	crash($new);
	settled_twins_match($new, "$mode: undo works");
	misses_no_undo($new);
	goes_back($new) if $mode eq 'link' && $old->pg_version >= 18;
	$new->stop;
}

done_testing();
