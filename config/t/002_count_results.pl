# The closing line of "make test", and its exit status.

use strict;
use warnings FATAL => 'all';

use FindBin;
use Test::More;
use lib "$FindBin::RealBin/..";
use Fork::Util qw($top scratch_file);

sub verdict
{
	my ($failed_steps, $log) = @_;
	my $file = scratch_file($log);
	my @lines = qx{$top/config/count-results $failed_steps <$file};
	return ($? == 0 ? 'success: ' : 'failure: ') . $lines[-1];
}

my $good = <<'END';
ok 1         - test_setup       310 ms
t/001_basic.pl ..... ok
t/002_ssl.pl ....... skipped: not supported by this build
END
my $bad = <<'END';
not ok 2     + boolean           40 ms
t/003_crash.pl (Wstat: 256 (exited 1) Tests: 4 Failed: 1)
END

is(verdict(0, $good), "success: 2 passed, 0 failed, 1 skipped\n");
is(verdict(1, $good . $bad), "failure: 2 passed, 2 failed, 1 skipped\n");
is(verdict(1, $good), "failure: 2 passed, 1 failed, 1 skipped\n", 'build error');
is(verdict(0, ''), "failure: 0 passed, 0 failed\n", 'nothing ran');

done_testing();
