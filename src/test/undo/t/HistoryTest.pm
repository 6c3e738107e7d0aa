# Portions Copyright (c) 2026, the pgundo contributors

# What the tests of FOR SYSTEM_TIME AS OF share.  In a query, "@t" stands for the
# clause, with the time that the function is given.

package HistoryTest;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Test::More;

our @EXPORT = qw(
  use_node sql now as_of refused note_rows all_read_back create_history_twins
);

my $node;

# The node that the others mean unless they are told.
sub use_node
{
	($node) = @_;
	return $node;
}

sub sql
{
	my ($sql, $where) = @_;

	return ($where // $node)->safe_psql('postgres', $sql);
}

# As a literal.
sub now
{
	return sql('SELECT quote_literal(clock_timestamp())', @_);
}

sub as_of
{
	my ($time, $sql, $where) = @_;

	return sql($sql =~ s/\@t/FOR SYSTEM_TIME AS OF $time/gr, $where);
}

sub refused
{
	my ($time, $sql, $pattern, $name, $where) = @_;
	my (undef, undef, $error) =
	  ($where // $node)->psql('postgres', $sql =~ s/\@t/FOR SYSTEM_TIME AS OF $time/gr);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	like($error, $pattern, $name);
	return;
}

# UndoTest's twins, of which zheap's keeps history.
sub create_history_twins
{
	UndoTest::create_twins($node, @_);
	sql('CREATE INDEX ON zheap_twin (n); ALTER TABLE zheap_twin SET (keep_history)');
	return;
}

my $digest = q(SELECT count(*), sum(hashtext(x::text)) FROM);
my @ways = (
	'SET enable_indexscan = off; SET enable_bitmapscan = off',
	'SET enable_indexscan = on; SET enable_seqscan = off',
	'SET enable_indexscan = off; SET enable_bitmapscan = on');
my @conditions = ('id > -1000000000', 'n BETWEEN 10 AND 900');

# The time, and what heap's twin holds at it.
sub note_rows
{
	return [ now(), sql(join ';', map { "$digest heap_twin x WHERE $_" } @conditions) ];
}

# Does zheap's twin give those rows for each note, by every kind of scan?
sub all_read_back
{
	my ($notes, $name, $where) = @_;
	my ($script, $expected) = ('', '');

	for my $way (@ways)
	{
		$script .= "$way;";
		for my $note (@$notes)
		{
			$script .= "$digest zheap_twin FOR SYSTEM_TIME AS OF $note->[0] x WHERE $_;"
			  for @conditions;
			$expected .= "$note->[1]\n";
		}
	}
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(sql($script, $where) . "\n", $expected, $name);
	return;
}

1;
