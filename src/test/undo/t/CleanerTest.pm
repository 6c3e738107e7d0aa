# Portions Copyright (c) 2026, the pgundo contributors

# What the tests of the cleaner's work share.  They have one node.

package CleanerTest;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Test::More;
use UndoTest;

our @EXPORT = qw(start_cleaned_node sql pages counters work_for is_clean stop_cleaners);

my $node;

sub start_cleaned_node
{
	my @options = @_;

	$node = start_node('main', @options, conf => 'default_table_access_method = zheap');
	sql('CREATE EXTENSION amcheck; CREATE EXTENSION pg_visibility');
	return $node;
}

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }
sub pages { my ($name) = @_; return sql("SELECT pg_relation_size('$name') / 8192"); }

sub counters
{
	return sql("SELECT string_agg(key || '|' || value, '|')
		FROM pg_stat_zheap_cleaner c, json_each_text(to_json(c))") =~ /[^|]+/g;
}

# What the cleaner does about a statement, or about what a function does.
sub work_for
{
	my ($action) = @_;
	my %before = counters();

	ref $action ? $action->() : sql($action);
	wait_for_cleaner($node);
	my %after = counters();
	return { map { $_ => $after{$_} - $before{$_} } keys %after };
}

# An index-only scan of all-visible pages counts entries, dead ones too.
sub is_clean
{
	my ($table, $name, @conditions) = @_;
	my $rows = sql(join '', map { "SELECT count(*) FROM (SELECT * FROM $table OFFSET 0) t WHERE $_;" } @conditions);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is( sql("SET enable_seqscan = off; SET enable_bitmapscan = off;"
			  . join('', map { "SELECT count(*) FROM $table WHERE $_;" } @conditions)
			  . "SELECT count(*) FROM pg_visibility_map('$table') WHERE NOT all_visible
				 AND blkno <= (SELECT max((ctid::text::point)[0]) FROM $table);
				 SELECT count(*) FROM verify_zheap('$table');
				 SELECT FROM pg_index i, pg_class c, bt_index_parent_check(indexrelid, true)
				 WHERE indrelid = '$table'::regclass AND c.oid = indexrelid AND relam = 403 OFFSET 9"),
		"$rows\n0\n0",
		$name);
	return;
}

sub stop_cleaners
{
	reconfigure($node, 'zheap_cleaner', 'off');
	wait_until($node, "count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'zheap cleaner'");
	return;
}

1;
