# The demo and the benchmarks find their modules.

use strict;
use warnings FATAL => 'all';

use FindBin;
use Test::More;

# They refuse to load outside "make demo" and "make bench", which set this.
local $ENV{PG_CTL} = 'unused';

foreach my $script (qw(demo run))
{
	like(scalar qx{$^X -c "$FindBin::RealBin/../../bench/$script" 2>&1}, qr/syntax OK\n\z/, "bench/$script");
}

done_testing();
