# One file of patches/: a commit message, the patterns of the new files that
# travel with it, the pieces that it adds to earlier ones of those, and its edits
# to PostgreSQL's files.
#
#     Subject line
#
#     Why.
#     ---
#     Files: src/backend/access/example/*
#     Part: src/backend/access/other.c some_function
#
#     diff --git a/... b/...
#
# Every hunk has enough context to fit one place only. Its line numbers are
# thus mere hints, and a patch need not change when an earlier one does.
package Fork::Patch;

use strict;
use warnings FATAL => 'all';

use feature qw(state);

use Fork::Util qw($top read_file write_file write_blob git);
use List::Util qw(max);

sub all
{
	my ($class) = @_;
	opendir my $dir, "$top/patches" or return;
	return map { $class->load($_) } sort map { /\A(.+)\.patch\z/ } readdir $dir;
}

sub load
{
	my ($class, $name) = @_;
	my $file = "patches/$name.patch";
	my $text = read_file("$top/$file");

	die "error: $file has merge conflict markers\n" if $text =~ /^<{7} /m;
	my ($message, $rest) = $text =~ /\A(\S.*?\n)---\n(.*)\z/s
	  or die "error: $file lacks a message followed by a line \"---\"\n";
	my ($header, @diffs) = split /^(?=diff --git )/m, "\n$rest";
	my $self = $class->new($name, $message);

	for my $item (grep { /\S/ } split /^(?=\w)/m, $header)
	{
		if ($item =~ /\AFiles: (\S+)\n*\z/)
		{
			push @{ $self->{patterns} }, $1;
			next;
		}
		$item =~ s/\n*\z/\n/;
		$item =~ /\A(?:(?:Part|Text): \S+ .+\n|In: \S+\n(?:(?:[-+ ].*|@@)\n)+)\z/
		  or die "error: $file: expected \"Files:\", \"Part:\", \"Text:\" or \"In:\", found\n$item";
		push @{ $self->{pieces} }, $item;
	}
	for my $diff (@diffs)
	{
		my ($path, $hunks) = $diff =~ m{^\+\+\+ b/(\S+)\n(@@ .*)\z}ms
		  or die "error: $file: a patch can only edit lines of existing files\n";
		die "error: $file has two diffs of $path\n" if $self->{hunks}{$path};
		$self->{hunks}{$path} = $hunks;
	}
	return $self;
}

sub new
{
	my ($class, $name, $message) = @_;
	return bless {
		name => $name,
		message => $message,
		patterns => [],
		pieces => [],
		hunks => {}
	}, $class;
}

sub name { my ($self) = @_; return $self->{name}; }
sub message { my ($self) = @_; return $self->{message}; }

# What the patch adds to our earlier files, each as [KIND, PATTERN, WHAT].
sub pieces
{
	my ($self) = @_;
	my @pieces;

	for my $item (@{ $self->{pieces} })
	{
		my ($kind, $pattern, $rest) = $item =~ /\A(\w+): (\S+)\s(.*)\z/s;
		push @pieces, map { [ $kind, $pattern, $_ ] } split $kind eq 'In' ? qr/^@@\n/m : qr/\n/, $rest;
	}
	return @pieces;
}

# PostgreSQL's files that the patch edits.
sub edited_paths
{
	my ($self) = @_;
	my @paths = sort keys %{ $self->{hunks} };
	return @paths;
}

sub hunks
{
	my ($self, $path) = @_;
	return split /^(?=@@ )/m, $self->{hunks}{$path} // '';
}

sub set_hunks
{
	my ($self, $path, @hunks) = @_;
	$self->{hunks}{$path} = join '', @hunks;
	delete $self->{hunks}{$path} unless @hunks;
	$self->{dirty} = 1;
	return;
}

sub format_diff
{
	my ($path, @hunks) = @_;
	return join '', "diff --git a/$path b/$path\n--- a/$path\n+++ b/$path\n",
	  @hunks;
}

sub diff
{
	my ($self) = @_;
	return join '', map { format_diff($_, $self->hunks($_)) } $self->edited_paths;
}

sub regex_of
{
	my ($pattern) = @_;
	state %regex;

	return $regex{$pattern} //= do {
		my $regex = join '.*', map { quotemeta } split /\*/, $pattern, -1;
		qr/\A$regex\z/;
	};
}

# The length of the longest pattern that matches the path, or 0.
sub claim_on
{
	my ($self, $path) = @_;
	return max(0, map { length } grep { $path =~ regex_of($_) } @{ $self->{patterns} });
}

sub add_pattern
{
	my ($self, $pattern) = @_;
	$self->{patterns} = [ sort @{ $self->{patterns} }, $pattern ];
	$self->{dirty} = 1;
	return;
}

sub remove_pattern
{
	my ($self, $pattern) = @_;
	my @kept = grep { $_ ne $pattern } @{ $self->{patterns} };
	$self->{dirty} = 1 if @kept != @{ $self->{patterns} };
	$self->{patterns} = \@kept;
	return;
}

sub fits_once
{
	my ($hunk, $content) = @_;
	my $before = join '', "\n", $hunk =~ /^[ -](.*\n)/mg;
	return index("\n$content", $before) == rindex("\n$content", $before);
}

sub without_line_numbers
{
	my @hunks = @_;
	return join('', @hunks) =~ s/^@@ .*$/@@/mgr;
}

# Make the patch turn one content of a file into another.
sub set_edit
{
	my ($self, $path, $old, $new) = @_;
	my @blobs = (write_blob($old), write_blob($new));
	my @hunks;

	for (my $context = 3;; $context++)
	{
		(undef, @hunks) = split /^(?=@@ )/m,
		  git('diff', '--text', '--histogram', "-U$context", @blobs);
		last unless grep { !fits_once($_, $old) } @hunks;
	}
	$self->set_hunks($path, @hunks)
	  if without_line_numbers(@hunks) ne
	  without_line_numbers($self->hunks($path));
	return;
}

# Write the patch if it has changed.
sub store
{
	my ($self) = @_;
	return unless delete $self->{dirty};
	my $patterns = join '', (map { "Files: $_\n" } @{ $self->{patterns} }), @{ $self->{pieces} };
	my $body = join "\n", grep { length } $patterns, $self->diff;
	write_file("$top/patches/$self->{name}.patch", "$self->{message}---\n$body");
	return;
}

1;
