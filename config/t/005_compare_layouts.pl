# The verdict of the lint for binary compatibility.

use strict;
use warnings FATAL => 'all';

use FindBin;
use Test::More;
use lib "$FindBin::RealBin/..";
use Fork::Util qw($top scratch_file scratch_path);

sub compile
{
	my ($source, @flags) = @_;
	my $object = scratch_path();

	system('cc', @flags, '-xc', '-c', scratch_file($source), '-o', $object) == 0
	  or die "could not compile $source";
	return $object;
}

sub compare
{
	my @arguments = @_;
	my $output = qx{$top/config/compare-layouts @arguments 2>&1};

	return ($? == 0 ? 'success' : 'failure'), split /\n/, $output;
}

# The verdict and the differences, once $from in $source has become $to
sub verdict
{
	my ($source, $from, $to, @exempt) = @_;
	my $changed = $source =~ s/\Q$from\E/$to/r;

	die "no \"$from\" in $source" if $changed eq $source;
	my @lines = compare(
		(map { compile($_, '-gdwarf-5', '-fno-eliminate-unused-debug-types') } $source, $changed),
		@exempt);
	return join '; ', @lines[ 0 .. $#lines - 1 ];
}

my $struct = 'struct S { char a; int b; };';
is(verdict($struct, 'a;', 'a; short new;'), 'success', 'a member in padding');
is(verdict($struct, '};', '}; struct New { int n; };'), 'success', 'a new type');
is(verdict($struct, 'b;', 'b; int new;'), 'failure; size of struct S: was 8, is 12', 'a member at the end');
is( verdict($struct, 'char a; int b;', 'int b; char a;'),
	'failure; offset of struct S.a: was 0, is 4; offset of struct S.b: was 4, is 0',
	'members that change places');
is(verdict($struct, 'char a', 'short a'),
	'failure; size of struct S.a: was 1, is 2', 'a member that grows into padding');
is( verdict($struct, 'char a', 'char other'),
	'failure; offset of struct S.a: was 0, is gone; size of struct S.a: was 1, is gone',
	'a member that is gone');

is( verdict('union U { int a; char b[2][2]; };', '[2][2]', '[2][1]'),
	'failure; size of union U.b: was 4, is 2', 'an array in a union');
is( verdict('struct S { char a[70000]; };', '70000', '70001'),
	'failure; size of struct S: was 70000, is 70001; size of struct S.a: was 70000, is 70001',
	'large numbers');
is( verdict('struct S { int n; char a; char rest[]; };', 'a;', 'a, new;'),
	'failure; offset of struct S.rest: was 5, is 6', 'a flexible array');
is( verdict('struct S { unsigned a:3, b:2; };', 'a:3', 'a:4'),
	'failure; bit offset of struct S.b: was 3, is 4; width of struct S.a: was 3, is 4',
	'bit fields');
is( verdict('typedef struct { int n; struct { char a; int b; } in[2]; } T;', 'char a', 'char new, a'),
	'failure; offset of T.in.a: was 4, is 5', 'structs without a tag');
is( verdict('struct S { int n; union { struct { char a; int b; }; }; };', 'char a', 'char new, a'),
	'failure; offset of struct S.a: was 4, is 5', 'members without a name');
is(verdict('typedef short T;', 'short', 'int'), 'failure; size of T: was 2, is 4', 'a scalar type');

my $enum = 'enum { A = -1, B, END };';
is(verdict($enum, 'END', 'END, NEW'), 'success', 'an enumerator at the end');
is(verdict($enum, 'B,', 'B, NEW,'), 'failure; enumerator END: was 1, is 2', 'one before a sentinel');
is(verdict($enum, 'B,', 'B, NEW,', 'END'), 'success', 'the sentinel is exempt');
is(verdict($enum, 'B,', 'NEW, B,', 'END'), 'failure; enumerator B: was 0, is 1', 'nothing else is');

my $bare = compile($struct);
is(join('; ', compare($bare, $bare)), "failure; error: $bare has no debug information",
	'nothing to compare');

done_testing();
