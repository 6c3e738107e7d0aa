
# Copyright (c) 2026, the pgundo contributors

# Test that version() names the fork, and still begins as clients expect.

use strict;
use warnings FATAL => 'all';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->start;

my $server_version = $node->safe_psql('postgres', 'SHOW server_version');

unlike($server_version, qr/pgundo/, 'server_version is that of PostgreSQL');
like(
	$node->safe_psql('postgres', 'SELECT version()'),
	qr/^PostgreSQL \Q$server_version\E on .*-bit \(pgundo \d+\.\d+\.\d+\)$/,
	'version() names both releases');

done_testing();
