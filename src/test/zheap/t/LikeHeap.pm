# Copyright (c) 2026, the pgundo contributors

# A server with two databases, "heap" and "zheap", in which tables get the
# access method of that name; and a way to hold their output against each other.

package LikeHeap;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(start_twin_databases is_like_heap);

my $helpers = q{
-- The query's rows in a fixed order, provided that its plan has this node.
CREATE FUNCTION via(node text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	plan json;
	answer record;
	answers text[];
BEGIN
	EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
	ASSERT strpos(plan::text, format('"%s"', node)) > 0, plan;
	FOR answer IN EXECUTE query LOOP
		answers := answers || answer::text;
	END LOOP;
	RETURN (SELECT string_agg(a, ' ' ORDER BY a) FROM unnest(answers) a);
END $$;

-- Text that does not compress.
CREATE FUNCTION noise(seed int, length int) RETURNS text IMMUTABLE LANGUAGE sql AS
$$ SELECT left(string_agg(encode(sha256((seed || ':' || g)::bytea), 'base64'), ''), length)
   FROM generate_series(0, length / 40) g $$;

CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE '% % %: % to %', TG_NAME, TG_WHEN, TG_OP, OLD, NEW;
	RETURN coalesce(NEW, OLD);
END $$;
};

sub start_twin_databases
{
	my $node = PostgreSQL::Test::Cluster->new('main');

	$node->init;
	$node->append_conf(
		'postgresql.conf', q{
autovacuum = off
log_statement = none
max_connections = 20
max_prepared_transactions = 5
shared_buffers = 32MB
wal_level = logical
undo_discard_delay = 20ms
allow_in_place_tablespaces = on
search_path = 'work, public'
});
	$node->start;
	$node->safe_psql('postgres', "CREATE TABLESPACE elsewhere LOCATION ''");

	for my $method ('heap', 'zheap')
	{
		$node->safe_psql('postgres',
			"CREATE DATABASE $method; ALTER DATABASE $method SET default_table_access_method = $method");
		$node->safe_psql($method, $helpers);
	}
	return $node;
}

sub is_like_heap
{
	my ($zheap, $heap, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return if ok($zheap eq $heap, $name);

	my @files = map { "$PostgreSQL::Test::Utils::tmp_check/$_.out" } 'heap', 'zheap';
	unlink @files;
	append_to_file($files[0], $heap);
	append_to_file($files[1], $zheap);
	diag((run_command([ 'diff', '-U4', @files ]))[0]);
	return;
}

1;
