# Locations, file access and git plumbing for the other Fork modules.
package Fork::Util;

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use File::Temp qw(tempdir);

our @EXPORT_OK = qw($top $tree progress read_file write_file scratch_path
  scratch_file capture git try_git resolve list_tree read_blob write_blob
  changed_paths update_index);

our $top = abs_path(dirname(__FILE__) . '/../..');
our $tree = "$top/postgres";

# Results must not depend on the user's git settings or on a calling git.
delete @ENV{qw(GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_DIFF_OPTS)};
@ENV{qw(GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM)} = ('/dev/null', 1); ## no critic (RequireLocalizedPunctuationVars)

my $scratch = tempdir('pgundo.XXXXXX', TMPDIR => 1, CLEANUP => 1);
my $scratch_count = 0;

sub progress
{
	my ($message) = @_;
	print STDERR "==> $message\n";
	return;
}

sub read_file
{
	my ($path) = @_;
	open my $fh, '<:raw', $path or die "error: could not read $path: $!\n";
	local $/ = undef;
	return scalar <$fh>;
}

# Replace a file atomically, so that a full disk cannot truncate it.
sub write_file
{
	my ($path, $content, $mode) = @_;
	my $new = "$path.new~";

	make_path(dirname($path));
	open my $fh, '>:raw', $new or die "error: could not create $new: $!\n";
	print {$fh} $content and close $fh
	  or die "error: could not write $new: $!\n";
	chmod(($mode // 0666) & ~umask, $new)
	  or die "error: could not set the mode of $new: $!\n";
	rename $new, $path or die "error: could not replace $path: $!\n";
	return;
}

# An unused path that is removed on exit.
sub scratch_path
{
	return "$scratch/" . ++$scratch_count;
}

sub scratch_file
{
	my ($content) = @_;
	my $path = scratch_path();
	write_file($path, $content);
	return $path;
}

# Run a command and return its output, or undef if it fails.
sub capture
{
	my @command = @_;
	open my $fh, '-|:raw', @command
	  or die "error: could not run $command[0]: $!\n";
	my $output = do { local $/ = undef; <$fh> };
	return close $fh ? $output // '' : undef;
}

sub try_git
{
	my @args = @_;
	return capture('git', '-C', $tree, "--git-dir=$tree/.git", @args);
}

# Run git in the assembled tree. An object name comes back without its newline.
sub git
{
	my @args = @_;
	my $output = try_git(@args) // die "error: git @args failed\n";
	chomp $output if $output =~ /\A[0-9a-f]{40,64}\n\z/;
	return $output;
}

# The object that a revision names, or undef.
sub resolve
{
	my ($revision) = @_;
	my $object = try_git('rev-parse', '--quiet', '--verify', $revision);
	chomp $object if defined $object;
	return $object;
}

# A git tree as a hash from each path to its entry, "MODE BLOB".
sub list_tree
{
	my ($treeish) = @_;
	my %entries;
	for (split /\0/, git('ls-tree', '-rz', $treeish))
	{
		$entries{$3} = "$1 $2" if /\A(\d+) \w+ (\w+)\t(.*)\z/s;
	}
	return \%entries;
}

sub changed_paths
{
	my ($old, $new) = @_;
	my %all = (%$old, %$new);
	my @paths = sort grep { ($old->{$_} // '') ne ($new->{$_} // '') } keys %all;
	return @paths;
}

sub read_blob
{
	my ($name) = @_;
	$name =~ s/\A\d+ //;
	return try_git('cat-file', 'blob', $name)
	  // die "error: could not read $name\n";
}

sub write_blob
{
	my ($content) = @_;
	return git('hash-object', '-w', '--no-filters', scratch_file($content));
}

# Set entries of the current index; an undefined entry removes its path.
sub update_index
{
	my (%entries) = @_;
	my @present = grep { defined $entries{$_} } keys %entries;
	my @absent = grep { !defined $entries{$_} } keys %entries;

	git('update-index', '--force-remove', '--', @absent) if @absent;
	git('update-index', '--add', '--replace',
		map { ('--cacheinfo', split(/ /, $entries{$_}), $_) } @present)
	  if @present;
	return;
}

1;
