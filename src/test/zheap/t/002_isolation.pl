# Copyright (c) 2026, the pgundo contributors

# PostgreSQL's isolation suite, with zheap as the default.

use strict;
use warnings FATAL => 'all';

use File::Basename;
use FindBin;
use lib $FindBin::RealBin;
use StockSuite qw(check_stock_suite);
use Test::More;

check_stock_suite('isolation',
	dirname($ENV{PG_REGRESS}) . '/../isolation/pg_isolation_regress',
	'isolation_schedule');

done_testing();
