# Portions Copyright (c) 2026, the pgundo contributors

# What the tests of concurrent conversion share.  They convert zheap_twin, whatever
# its name says, and leave heap_twin alone.

package ConvertTest;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Test::More;
use UndoTest;

our @EXPORT = qw(convert method_of start_conversion pause_conversion resume leftovers is_sound);

sub convert
{
	my ($method, $table) = @_;

	return 'ALTER TABLE ' . ($table // 'zheap_twin') . " SET ACCESS METHOD $method CONCURRENTLY;";
}

sub method_of
{
	my ($node, $table) = @_;

	return $node->safe_psql('postgres',
		"SELECT amname FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relname = '$table'");
}

# Returns the session, with the command under way.
sub start_conversion
{
	my ($node, $sql) = @_;
	my $session = $node->background_psql('postgres', on_error_stop => 0);

	$session->query_until(qr/started/, "\\echo started\n$sql\n");
	return $session;
}

sub pause_conversion
{
	my ($node, $sql, $point) = @_;

	attach($node, $point, 'wait');
	my $session = start_conversion($node, $sql);
	$node->wait_for_event('client backend', $point);
	return $session;
}

sub resume
{
	my ($node, $point) = @_;

	detach($node, $point);
	$node->safe_psql('postgres', "SELECT injection_points_wakeup('$point')");
	return;
}

# Files of no relation, slots, and lists of files.
sub leftovers
{
	my ($where) = @_;

	return $where->safe_psql('postgres', q(CHECKPOINT;
		SELECT file FROM pg_ls_dir('base/5') file
		WHERE file ~ '^\d+$' AND pg_filenode_relation(0, file::oid) IS NULL;
		SELECT slot_name FROM pg_replication_slots;
		SELECT pg_ls_dir('pg_newfiles', true, false)));
}

# Needs amcheck.
sub is_sound
{
	my ($node, $method, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(method_of($node, 'zheap_twin'), $method, "$name: the table is $method");
	$node->safe_psql('postgres',
		"SELECT bt_index_parent_check(indexrelid, true, false, true)
		 FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		 WHERE indrelid = 'zheap_twin'::regclass AND relam = 403");
	twins_match($node, "$name: it has its rows");
	return;
}

1;
