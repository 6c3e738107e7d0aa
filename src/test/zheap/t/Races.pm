# Portions Copyright (c) 2026, the pgundo contributors

# What the tests of races share: a server, and sessions that stop at injection
# points until they are resumed.

package Races;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use Test::More;

our @EXPORT = qw(start_race_node start await resume);

my $node;

sub start_race_node
{
	my ($conf) = @_;

	plan skip_all => 'Injection points not supported by this build'
	  if $ENV{enable_injection_points} ne 'yes';

	$node = PostgreSQL::Test::Cluster->new('main');
	$node->init;
	$node->append_conf('postgresql.conf', $conf // '');
	$node->start;
	plan skip_all => 'Extension injection_points not installed'
	  unless $node->check_extension('injection_points');
	$node->safe_psql('postgres', 'CREATE EXTENSION injection_points');
	return $node;
}

# Send $sql without waiting for it.  The session will stop at each of @points.
sub start
{
	my ($session, $sql, @points) = @_;

	$session->query_safe("SELECT injection_points_set_local(), injection_points_attach('$_', 'wait')")
	  for @points;
	$session->query_until(qr/started/, "\\echo started\n$sql;\n");
	return;
}

sub await
{
	my ($event, $backend_type) = @_;

	return $node->wait_for_event($backend_type // 'client backend', $event);
}

sub resume
{
	my ($point) = @_;

	return $node->safe_psql('postgres',
		"SELECT injection_points_detach('$point'); SELECT injection_points_wakeup('$point')");
}

1;
