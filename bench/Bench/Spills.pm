# Experiments with queries that spill. See bench/run for their form.
package Bench::Spills;

use strict;
use warnings FATAL => 'all';

use List::Util qw(pairs);

my $join = 'SELECT * FROM a JOIN b USING (id)';
my $noise = "SELECT string_agg(sha512(int8send(id * 16 + i)), '') FROM generate_series(0, 15) i";

# Each table is a row count at scale 1, and a select list over id. In that,
# :parents is the row count of table a.
my @spills = (
	'compressible-join' => {
		a => [ 2.5e6, 'id, repeat(md5(id::text), 34) AS body' ],
		b => [ 2.5e6, 'id, id / 7.0 AS amount, repeat(md5((-id)::text), 34) AS note' ],
		query => $join
	},
	'digest-join' => {
		a => [ 1.1e6, 'id, md5(id::text) AS body' ],
		b => [ 1e7, '1 + id % :parents AS id, md5((-id)::text) AS note' ],
		query => $join
	},
	'incompressible-join' => {
		a => [ 5e5, "id, ($noise) AS body" ],
		b => [ 5e5, "id, ($noise) AS note" ],
		query => $join
	},
	'shop-report' => {
		a => [ 3.3e6, "id, timestamp '2020-01-01' + id * interval '1 min' AS placed" ],
		b => [
			1e7, '1 + id / 3 AS id, abs(hashint8(id) % 50000) AS product, 1 + id % 9 AS quantity,
				round(abs(hashint8(-id) % 20000) / 100.0, 2) AS price'
		],
		query => "SELECT product, sum(quantity), avg(price) FROM a JOIN b USING (id)
			WHERE placed > '2020-02-01' GROUP BY product ORDER BY 2 DESC LIMIT 100"
	},
	'log-sort' => {
		a => [
			7.5e6, "id, 'GET /shop/orders/' || abs(hashint8(id)::int8)
				|| '/items HTTP/1.1 200 Mozilla/5.0 (X11; Linux x86_64)' AS line"
		],
		query => 'SELECT * FROM a ORDER BY line'
	},
	'window-lead' => {
		a => [ 1.5e6, 'md5(id::text) AS body' ],
		query => 'SELECT lead(body, 100000) OVER () FROM a'
	});

sub spill
{
	my ($trial, $spill) = @_;
	my $db = $trial->db;

	$db->run('\set parents ' . $trial->rows($spill->{a}[0]) . "\n");
	for my $table (grep { $spill->{$_} } qw(a b))
	{
		my ($rows, $columns) = @{ $spill->{$table} };
		$db->run(
			"CREATE UNLOGGED TABLE $table AS SELECT $columns
			 FROM (SELECT generate_series(1::int8, ${\ $trial->rows($rows)}) AS id) ids;
			 VACUUM ANALYZE $table");
	}
	my ($seconds, $spilled) = $db->seconds_and_spill("EXPLAIN (ANALYZE, TIMING OFF) $spill->{query}");
	die "the query does not spill at this scale\n" unless $spilled;
	return ('query, s' => $seconds, 'temporary files, MB' => $spilled);
}

sub experiments
{
	return map {
		my ($name, $spill) = @$_;
		+{
			name => $name,
			run => sub { spill($_[0], $spill) },
			settings => { work_mem => '4MB', enable_mergejoin => 'off' }
		}
	} pairs @spills;
}

1;
