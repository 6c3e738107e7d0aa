# A step of the series gets build files that name only what it has.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/..";
use Fork::BuildFile qw(without_absent);
use Test::More;

my %absent = map { ("src/x/$_" => 1) } qw(a.c c.c late/Makefile late/meson.build);

is( without_absent('src/x/Makefile', "SUBDIRS = early late\n\nOBJS = \\\n\ta.o \\\n\tb.o \\\n\tc.o\n\nall:\n", \%absent),
	"SUBDIRS = early\n\nOBJS = \\\n\tb.o\n\nall:\n", 'a Makefile');
is( without_absent('src/x/meson.build',
		"s += files(\n  'a.c',\n  'b.c',\n)\nsubdir('early')\nsubdir('late')\n", \%absent),
	"s += files(\n  'b.c',\n)\nsubdir('early')\n", 'a meson.build');

my %later_test = ('src/x/sql/late.sql' => 1);

is(without_absent('src/x/Makefile', "REGRESS = early late\n", \%later_test),
	"REGRESS = early\n", "a Makefile's tests");
is(without_absent('src/x/meson.build', "[\n  'early',\n  'late',\n]\n", \%later_test),
	"[\n  'early',\n]\n", "a meson.build's tests");

done_testing();
