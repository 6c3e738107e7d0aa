# Turns the release, the patches and our files into commits in the assembled
# tree's repository. Equal inputs give equal commits. No working file changes.
package Fork::Series;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use File::Find qw(find);
use Fork::Stages;
use Fork::Typedefs qw($typedefs_list typedefs_added merge_typedefs);
use Fork::Util qw($top $tree progress read_file write_file scratch_path
  scratch_file capture git try_git resolve read_blob write_blob update_index);

our @EXPORT_OK = qw(pristine_commit build_series owner_of may_be_ours
  apply_to_index);

my @our_directories = qw(contrib doc src);

# What editors and ./configure leave in those
my $not_source = qr{(?:~|\#|\.sw.|/contrib/GNUmakefile)\z};

sub may_be_ours
{
	my ($path) = @_;
	return $path !~ /\s/ && scalar grep { $path =~ m{\A$_/} } @our_directories;
}

sub commit_index
{
	my ($message, $time, @parents) = @_;
	local @ENV{
		map { ("GIT_${_}_NAME", "GIT_${_}_EMAIL", "GIT_${_}_DATE") }
		  qw(AUTHOR COMMITTER)
	} = ('pgundo', 'pgundo@localhost', "\@$time +0000") x 2;

	return git('commit-tree', '-F', scratch_file($message),
		(map { ('-p', $_) } @parents),
		git('write-tree'));
}

sub import_release
{
	my $tarball = capture("$top/config/fetch-release") // exit 1;
	my $unpacked = scratch_path();
	local $ENV{GIT_INDEX_FILE} = scratch_path();

	chomp $tarball;
	my ($version) = $tarball =~ /postgresql-([\d.]+)\.tar\.bz2\z/;
	progress("Unpacking PostgreSQL $version");
	mkdir $unpacked;
	system('tar', '-xjf', $tarball, '-C', $unpacked, '--strip-components=1',
		'--no-same-owner') == 0
	  or die "error: could not unpack $tarball\n";
	git('-C', $unpacked, '--work-tree=.', '-c', 'core.compression=1',
		'add', '--all', '--force');
	return commit_index("PostgreSQL $version\n",
		(stat "$unpacked/configure")[9]);
}

# The commit of the pinned release, which is fetched on first use.
sub pristine_commit
{
	my ($checksum) = read_file("$top/config/release") =~ /^PG_SHA256=(\w+)$/m
	  or die "error: config/release does not set PG_SHA256\n";
	my $ref = "refs/pgundo/releases/$checksum";

	unless (-e "$tree/.git")
	{
		defined capture('git', 'init', '-q', '-b', 'pgundo', $tree)
		  or die "error: could not create $tree\n";
	}
	git('update-ref', $ref, import_release()) unless resolve($ref);
	return resolve($ref);
}

# The patch that a new file travels with: that of the longest matching pattern.
sub owner_of
{
	my ($path, @patches) = @_;
	my ($owner) = sort { $b->claim_on($path) <=> $a->claim_on($path) }
	  grep { $_->claim_on($path) } @patches;
	return $owner;
}

sub our_paths
{
	my @paths;
	my $wanted = sub {
		die "error: $_ is a symbolic link\n" if -l;
		push @paths, substr($_, length "$top/") if -f _ && !/$not_source/;
	};

	find({ wanted => $wanted, no_chdir => 1 }, $_)
	  for grep { -d } map { "$top/$_" } @our_directories;
	return @paths;
}

# Apply a diff to the current index, and say whether it fitted.
sub apply_to_index
{
	my ($diff, @options) = @_;
	return defined try_git('apply', '--cached', '--recount',
		'--whitespace=nowarn', @options, scratch_file($diff));
}

# Put these texts of our files into the current index.
sub stage_our_files
{
	my (%texts) = @_;
	my @paths = keys %texts or return;
	my @blobs = split ' ',
	  git('hash-object', '-w', '--no-filters', map { scratch_file($texts{$_}) } @paths);

	update_index(map { $_ => (-x "$top/$_" ? '100755 ' : '100644 ') . shift @blobs } @paths);
	return;
}

sub add_typedefs
{
	my @names = @_ or return;
	my $list = merge_typedefs(read_blob(":$typedefs_list"), @names);

	update_index($typedefs_list => '100644 ' . write_blob($list));
	return;
}

sub stages_of
{
	my ($pristine, @patches) = @_;
	my %theirs = map { $_ => 1 } split /\0/, git('ls-tree', '-rz', '--name-only', $pristine);
	my %step_of = map { $patches[$_]->name => $_ } 0 .. $#patches;
	my (%texts, %arrives);

	for my $path (sort { $a cmp $b } our_paths())
	{
		die "error: $path is PostgreSQL's: edit it in postgres/ and run \"make save\"\n"
		  if $theirs{$path};
		my $owner = owner_of($path, @patches)
		  // die "error: no patch has a \"Files:\" line that matches $path\n";
		$arrives{$path} = $step_of{ $owner->name };
		$texts{$path} = read_file("$top/$path");
	}
	return Fork::Stages->new(\%texts, \%arrives, @patches);
}

# Return the pristine commit, followed by one commit for each patch.
sub build_series
{
	my @patches = @_;
	my @commits = (pristine_commit());
	my $time = git('log', '-1', '--format=%ct', $commits[0]) + 0;
	my $stages = stages_of($commits[0], @patches);
	my $old = {};

	# These spoil only the earlier steps, so they stop nothing but an export.
	print STDERR map { "warning: $_" } $stages->misfits;
	write_file("$tree/.git/misfits", join '', $stages->misfits);

	local $ENV{GIT_INDEX_FILE} = scratch_path();
	git('read-tree', $commits[0]);
	for my $step (0 .. $#patches)
	{
		my $patch = $patches[$step];
		my $name = $patch->name;
		my @edited = $patch->edited_paths;
		my $new = $stages->at($step);
		my @changed = grep { !defined $old->{$_} || $old->{$_} ne $new->{$_} } keys %$new;
		my @declaring = grep { /\.[ch]\z/ && join('', $patch->hunks($_)) =~ /^\+.*(?:typedef|SH_PREFIX)/m } @edited;

		die "error: patches/$name.patch does not apply; see \"make reject\" in docs/development.md\n"
		  if @edited && !apply_to_index($patch->diff);
		stage_our_files(%$new{@changed});
		add_typedefs(
			(map { typedefs_added(read_blob("$commits[-1]:$_"), read_blob(":$_")) } @declaring),
			(map { typedefs_added($old->{$_} // '', $new->{$_}) } grep { /\.[ch]\z/ } @changed));
		push @commits, commit_index($patch->message, $time, $commits[-1]);
		$old = $new;
	}
	return @commits;
}

1;
