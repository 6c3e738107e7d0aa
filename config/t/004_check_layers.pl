# The lint that holds includes to the order of layers.

use strict;
use warnings FATAL => 'all';

use FindBin;
use Test::More;
use lib "$FindBin::RealBin/..";
use Fork::Util qw($top scratch_file scratch_path write_file);

my $table = <<'END';
# A comment
sub  src/sub src/include/sub/*.h
	low   src/sub/low  src/include/sub/low.h
	high  src/sub/high/*.[ch]  src/include/sub/{high,higher}.h  # another
	top   src/sub/*.c
END

my %sound = (
	'src/include/other.h' => '#include <stdio.h>',
	'src/include/sub/low.h' => '#include "other.h"',
	'src/include/sub/high.h' => '#include "sub/low.h"',
	'src/include/sub/higher.h' => '#include "sub/high.h"',
	'src/sub/README' => '#include "sub/high.h"',
	'src/sub/low/a.c' => '#include "sub/low.h"',
	'src/sub/high/b.c' => qq{#include "private.h"\n#include "sub/higher.h"},
	'src/sub/high/private.h' => '',
	'src/sub/top.c' => '#include "sub/high.h"',
	'src/user.c' => '#include "sub/high.h"');

sub verdict
{
	my ($rows, %changes) = @_;
	my %files = (%sound, %changes);
	my ($list, $tree) = (scratch_file($rows), scratch_path());

	write_file("$tree/$_", "$files{$_}\n") for keys %files;
	my $output = qx{$top/config/check-layers $list $tree 2>&1};
	return ($? == 0 ? 'success: ' : 'failure: ') . $output =~ s/\Q$list\E/TABLE/r =~ s/\n\z//r;
}

my $upward = 'layer low includes src/include/sub/high.h of the later layer high';

is(verdict($table), 'success: ', 'its own layer, earlier ones, and other code');
is(verdict($table, 'src/sub/low/a.c' => '#include "sub/high.h"'),
	"failure: src/sub/low/a.c: $upward", 'a source file includes upward');
is(verdict($table, 'src/include/sub/low.h' => '#  include <sub/high.h>'),
	"failure: src/include/sub/low.h: $upward", 'a header does');
is( verdict($table, 'src/sub/low/a.c' => '#include "../high/private.h"'),
	'failure: src/sub/low/a.c: layer low includes src/sub/high/private.h of the later layer high',
	'by a relative path');
is( verdict($table, 'src/include/other.h' => qq{#include "other.h"\n#include "sub/high.h"}),
	"failure: src/include/sub/low.h: $upward, through src/include/other.h",
	'through a header from outside');
is(verdict($table, 'src/sub/new/c.c' => ''),
	'failure: src/sub/new/c.c: is in no layer of sub', 'an unclaimed source file');
is(verdict($table, 'src/include/sub/new.h' => ''),
	'failure: src/include/sub/new.h: is in no layer of sub', 'an unclaimed header');
is(verdict("$table\tlast src/sub/top.c\n"),
	'failure: src/sub/top.c: is in both top and last', 'a file claimed twice');
is(verdict("$table\tlast src/sub/gone.c\n"),
	'failure: last: nothing matches src/sub/gone.c', 'a stale pattern');
is(verdict("${table}second src/user.c\n\tonly src/user.c\n"), 'success: ',
	'each subsystem has an order of its own');
is(verdict("$table\tlast\n"), 'failure: error: TABLE: "last" has no pattern');
is(verdict("\tlow src/sub\n"), 'failure: error: TABLE: layer "low" is in no subsystem');

done_testing();
