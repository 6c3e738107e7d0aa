# The verdict of "make zheap-suites".

use strict;
use warnings FATAL => 'all';

use FindBin;
use Test::More;
use lib "$FindBin::RealBin/..";
use Fork::Util qw($top scratch_file);

my $list = scratch_file(<<'END');
# A comment
contrib/a plans        # a plan
contrib/a t/001.pl:2-3 # a size
END

sub verdict
{
	my $log = scratch_file(shift);
	my @lines = qx{$top/config/judge-differences $list <$log};
	return ($? == 0 ? 'success: ' : 'failure: ') . $lines[-1];
}

my $known = <<'END';
# +++ regress check in contrib/a +++
ok 1         - setup       310 ms
not ok 2     - plans        40 ms
# +++ tap check in contrib/a +++
t/001.pl (Wstat: 512 (exited 2) Tests: 4 Failed: 2)
  Failed tests:  2-3
END
my $one_more = "failure: 1 passed, 2 known differences, 1 failed\n";

is(verdict($known), "success: 1 passed, 2 known differences, 0 failed\n");
is(verdict("$known                7\n"), $one_more, 'another test of a script');
is(verdict("$known  Parse errors: No plan found in TAP output\n"), $one_more, 'a script dies');
is(verdict("$known# (test process exited with exit code 2)\n"), $one_more, 'a crash');
is(verdict("$known# +++ regress check in contrib/b +++\nnot ok 1 - plans 4 ms\n"),
	$one_more, 'the same name elsewhere');
is(verdict("make: *** No rule to make target 'check'.\n$known"), $one_more, 'no such suite');
is(verdict(''), "failure: 0 passed, 0 known differences, 0 failed\n", 'nothing ran');

done_testing();
