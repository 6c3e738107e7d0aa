# Copyright (c) 2026, the pgundo contributors

# Check what the visibility map's bits mean for zheap, and that wrong ones
# are found.
use strict;
use warnings FATAL => 'all';

use File::Copy;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf',
	"autovacuum = off\nzheap_cleaner = off\nmax_prepared_transactions = 1");
$node->start;

my $state = q(
	SELECT all_visible, all_frozen, pd_all_visible,
		ARRAY(SELECT pg_check_visible('t')), ARRAY(SELECT pg_check_frozen('t'))
	FROM pg_visibility('t', 0));

$node->safe_psql(
	'postgres', q(
	CREATE EXTENSION pg_visibility;
	CREATE TABLE t (id int PRIMARY KEY, v int) USING zheap;
	INSERT INTO t SELECT g, 0 FROM generate_series(1, 5) g));
is($node->safe_psql('postgres', $state), 'f|f|f|{}|{}', 'before VACUUM');

$node->safe_psql('postgres', 'VACUUM t; CHECKPOINT');
is($node->safe_psql('postgres', $state), 't|t|t|{}|{}', 'after VACUUM');

my $map = $node->data_dir . '/'
  . $node->safe_psql('postgres', "SELECT pg_relation_filepath('t')") . '_vm';
my $saved_map = PostgreSQL::Test::Utils::tempdir . '/map';
copy($map, $saved_map) or die "could not copy $map: $!";

$node->safe_psql('postgres',
	"BEGIN; UPDATE t SET v = 1 WHERE id = 1; PREPARE TRANSACTION 'open'");
is($node->safe_psql('postgres', $state),
	't|t|t|{}|{}', 'an unfinished update in place leaves the bits right');

$node->safe_psql('postgres',
	'DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (6, 0)');
is($node->safe_psql('postgres', $state),
	'f|f|f|{}|{}', 'a delete clears the bits');

$node->stop;
copy($saved_map, $map) or die "could not restore $map: $!";
$node->start;
is( $node->safe_psql('postgres', $state),
	't|t|f|{"(0,2)","(0,6)"}|{"(0,2)","(0,6)"}',
	'a stale map is wrong about the deleted row and the recent one');

$node->safe_psql('postgres', "COMMIT PREPARED 'open'");
$node->safe_psql('postgres', "SELECT pg_truncate_visibility_map('t')");
is($node->safe_psql('postgres', $state),
	'f|f|f|{}|{}', 'truncating the map mends it');

# Enough rows for several of COPY's batches, which end in mid-page.
my $rows = join '', map { "$_\t0\n" } 1 .. 5000;
$node->safe_psql('postgres',
	"BEGIN; TRUNCATE t; COPY t FROM STDIN (FREEZE);\n$rows\\.\nCOMMIT");
is( $node->safe_psql(
		'postgres', q(
		SELECT count(*) > 1, bool_and(all_visible AND pd_all_visible),
			ARRAY(SELECT pg_check_visible('t'))
		FROM pg_visibility('t')
		WHERE blkno <= (SELECT (max(ctid)::text::point)[0] FROM t))),
	't|t|{}',
	'COPY FREEZE sets the bits');

$node->stop;
done_testing();
