# Copyright (c) 2026, the pgundo contributors

# Tables that earlier releases wrote open whole, and can be changed.
#
# This takes pg_upgrade's steps with what ../released has kept of each release,
# so that it needs no build of one.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TornPages;
use UndoTest;

use Archive::Tar;
use Config;
use MIME::Base64;

plan skip_all => 'the files were written by a 64-bit, little-endian machine'
  if $Config{byteorder} ne '12345678' || !check_pg_config('#define BLCKSZ 8192');

sub upgraded_from
{
	my ($directory, $name) = @_;
	my $node = new_node($name);
	my $data = $node->data_dir;
	my $archive = "$PostgreSQL::Test::Utils::tmp_check/$name.tar.gz";

	# Past the release's transactions, WAL and OIDs.
	command_ok([ 'pg_resetwal', '-x' => 5000, '-o' => 20000, '-l' => '000000010000000000000010', $data ]);
	unlink glob "$data/base/undo/*";
	start_without_workers($node, '-c ignore_damaged_undo=on');
	$node->safe_psql('postgres', slurp_file("$directory/schema.sql"));
	$node->stop;

	append_to_file($archive, decode_base64(slurp_file("$directory/files.tar.gz.base64")));
	for my $file (Archive::Tar->new($archive)->get_files)
	{
		$file->extract("$data/base/5/" . $file->name) or die 'could not extract ' . $file->name;
	}
	$node->start;
	return $node;
}

# A page's first change converts it, and has no image.  Only its first sector gets to disk.
sub survives_torn_conversion
{
	my ($directory, $name) = @_;
	my $node = upgraded_from($directory, $name);
	my $rows = 'SELECT sum(hashtext(plain::text)) FROM plain';
	my $path = $node->safe_psql('postgres',
		"CREATE EXTENSION pg_buffercache; CREATE EXTENSION pg_walinspect;
		 SELECT pg_relation_filepath('plain'); CHECKPOINT");
	my $start = insert_lsn($node);

	use_file($path);
	my $before = read_state($node->data_dir);
	my $expected = $node->safe_psql('postgres',
		"UPDATE plain SET n = n + 1 WHERE id % 50 = 1; $rows");
	ok(scalar(grep { $_ eq 'CHANGE+BYTES' } records_since($node, $start, 'plain')),
		"$name: old pages are changed without images");
	$node->safe_psql('postgres', "SELECT pg_buffercache_evict_relation('plain')");
	$node->stop('immediate');

	my $after = read_state($node->data_dir);
	overwrite($node, $path, $_, substr $before, $_, 8192 - 512)
	  for map { $_ * 8192 + 512 } 0 .. length($before) / 8192 - 1;
	ok(read_state($node->data_dir) ne $after, "$name: they are torn");
	$node->start;
	is($node->safe_psql('postgres', $rows), $expected, "$name: and recovered");
	$node->stop;
	return;
}

my @releases = grep { -d } glob "$FindBin::RealBin/../released/*";
ok(scalar @releases, 'there are releases to try');

for my $directory (@releases)
{
	my $release = $directory =~ s{.*/}{}r;
	my $node = upgraded_from($directory, $release =~ tr/./_/r);
	my $digest = "SELECT count(*), md5(string_agg(plain::text, '' ORDER BY id)) FROM plain";
	my $by_index = "SET enable_seqscan = off; $digest WHERE id > -1000 AND (n > -9 OR n IS NULL)";
	my $check = "SELECT count(*), bt_index_check('plain_pkey', true), bt_index_check('plain_n', true)
		FROM verify_zheap('plain')";
	chomp(my $expected = slurp_file("$directory/digest"));

	is($node->safe_psql('postgres', $_), $expected, "$release: the rows are there") for $digest, $by_index;
	$node->safe_psql('postgres', 'CREATE EXTENSION amcheck; CREATE TABLE twin (LIKE plain INCLUDING DEFAULTS); INSERT INTO twin TABLE plain');
	is($node->safe_psql('postgres', $check), '0||', "$release: amcheck agrees");

	my $old = open_transaction($node);
	my $changes = q{UPDATE plain SET n = n + 1 WHERE id % 3 = 0 AND xmin <> 0;
		UPDATE plain SET note = note || 'x'; UPDATE plain SET body = body || 'y' WHERE id = 3;
		DELETE FROM plain WHERE id % 11 = 4; INSERT INTO plain SELECT generate_series(-99, 0);};
	$node->safe_psql('postgres', "BEGIN; $changes ROLLBACK; $changes" . $changes =~ s/plain/twin/gr);
	is($old->query_safe($by_index), $expected, "$release: an old snapshot reads through changes");

	crash($node, $old);
	wait_for_discard($node);
	$node->safe_psql('postgres', 'VACUUM plain');
	is($node->safe_psql('postgres', $_),
		$node->safe_psql('postgres', "$digest" =~ s/FROM plain/FROM twin plain/r),
		"$release: the changes are those of heap")
	  for $digest, $by_index;
	is($node->safe_psql('postgres', $check), '0||', "$release: amcheck still agrees");

	my $toast_method = "SELECT amname FROM pg_class c, pg_class t, pg_am a
		WHERE c.relname = 'plain' AND t.oid = c.reltoastrelid AND a.oid = t.relam";
	my $rows = $node->safe_psql('postgres', $digest);
	is($node->safe_psql('postgres', $toast_method), 'heap', "$release: the TOAST table is as it was")
	  if $release eq '0.1.0';
	like(($node->psql('postgres', 'ALTER TABLE plain SET (keep_history)'))[2],
		qr/HINT: .*VACUUM FULL/, "$release: and could keep no history")
	  if $release eq '0.1.0';
	is($node->safe_psql('postgres', "VACUUM FULL plain; $toast_method; $digest"),
		"zheap\n$rows", "$release: a rewrite converts it");
	$node->stop;

	survives_torn_conversion($directory, 'torn_' . $release =~ tr/./_/r);
}

done_testing();
