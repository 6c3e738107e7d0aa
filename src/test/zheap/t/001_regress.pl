# Copyright (c) 2026, the pgundo contributors

# PostgreSQL's regression suite, with zheap as the default.

use strict;
use warnings FATAL => 'all';

use File::Basename;
use FindBin;
use lib $FindBin::RealBin;
use StockSuite qw(check_stock_suite);
use Test::More;

check_stock_suite('regress', $ENV{PG_REGRESS}, 'parallel_schedule',
	'--dlpath=' . dirname($ENV{REGRESS_SHLIB}));

done_testing();
