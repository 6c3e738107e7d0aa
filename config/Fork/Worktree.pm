# The working files of postgres/. Whatever differs there from the commit last
# assembled is unsaved work, whether or not it has been staged or committed.
package Fork::Worktree;

use strict;
use warnings FATAL => 'all';

use Fcntl qw(:flock);
use File::Copy qw(copy);
use Fork::Util qw($top $tree scratch_path git resolve list_tree changed_paths
  update_index);

my $assembled_ref = 'refs/pgundo/assembled';

# Lock the tree against other runs of these tools, and take a snapshot of it.
sub snapshot
{
	my ($class) = @_;
	my $self = bless { index => scratch_path() }, $class;

	open $self->{lock}, '<', "$top/config/release"
	  or die "error: could not open config/release: $!\n";
	flock $self->{lock}, LOCK_EX or die "error: could not lock config/release: $!\n";

	# The real index spares us reading unchanged files. git distrusts entries
	# as young as their index, so the copy must keep its time.
	if (my @stat = stat "$tree/.git/index")
	{
		copy("$tree/.git/index", $self->{index})
		  or die "error: could not copy the index of postgres/: $!\n";
		utime @stat[ 8, 9 ], $self->{index}
		  or die "error: could not set the times of $self->{index}: $!\n";
	}

	local $ENV{GIT_INDEX_FILE} = $self->{index};
	git('add', '--all');
	$self->{snapshot} = git('write-tree');
	$self->{files} = list_tree($self->{snapshot});
	$self->{base} = resolve($assembled_ref) // first_commit();
	$self->{base_files} = $self->{base} ? list_tree($self->{base}) : {};
	return $self;
}

# A tree that was unpacked and committed by hand starts from that commit.
sub first_commit
{
	return resolve('HEAD') && git('rev-list', '-1', '--max-parents=0', 'HEAD');
}

# Git entries ("MODE BLOB", or undef) of a path: now, and as last assembled.
sub entry { my ($self, $path) = @_; return $self->{files}{$path}; }
sub base_entry { my ($self, $path) = @_; return $self->{base_files}{$path}; }

sub unsaved_paths
{
	my ($self) = @_;
	return changed_paths($self->{base_files}, $self->{files});
}

# Move to the last of the commits, except for the given entries, which remain
# unsaved work. Only files whose content changes are written.
sub check_out
{
	my ($self, $commits, %unsaved) = @_;
	my $target = do {
		local $ENV{GIT_INDEX_FILE} = scratch_path();
		git('read-tree', $commits->[-1]);
		update_index(%unsaved);
		git('write-tree');
	};

	return if $target eq $self->{snapshot} && ($self->{base} // '') eq $commits->[-1]
	  && resolve($assembled_ref);
	{
		local $ENV{GIT_INDEX_FILE} = $self->{index};
		git('read-tree', '-m', '-u', $self->{snapshot}, $target);
	}
	git('update-ref', $assembled_ref, $commits->[-1]);
	git('update-ref', 'refs/tags/pristine', $commits->[0]);
	git('reset', '--quiet', $commits->[-1], '--');
	return;
}

1;
