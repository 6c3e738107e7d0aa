# The pieces of our own files that a patch can claim, and how each is taken out of
# the finished text to give that of the steps before. See docs/development.md.
#
# Each function returns the earlier text, or undef if the piece is not there.
package Fork::Part;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(without_part without_text without_hunk tidy);

# Literal text, in which "..." stands for as little as will do.
sub pattern_of
{
	my ($text, $any) = @_;
	return join $any, map { quotemeta } split /\.\.\./, $text, -1;
}

# An element of the manual, a section of a README, or a function with its comment
sub without_part
{
	my ($path, $text, $name) = @_;
	my $comment = qr{^/\*(?:(?!\*/).)*\*/\n}ms;
	my $part =
		$path =~ /\.sgml\z/ ? qr{^ *<(\w+) id="\Q$name\E".*?</\1>\n}ms
	  : $path =~ /README\z/ ? qr{^\Q$name\E\n-+\n.*?(?=^[^\n]+\n-{3,}\n|\z)}ms
	  : qr{$comment?^(?:\w[^\n]*\n\Q$name\E\(|sub \Q$name\E\n).*?^\}\n}ms;

	return $text =~ s/$part// ? $text : undef;
}

# Every occurrence, with its line if nothing else is on that
sub without_text
{
	my ($path, $text, $piece) = @_;
	my $pattern = pattern_of($piece, '.*?');

	return $text =~ s/^[ \t]*$pattern\n|$pattern//gm ? $text : undef;
}

# A hunk must fit one place only. In its added lines, "..." may span lines.
sub without_hunk
{
	my ($path, $text, $hunk) = @_;
	my $before = join '', $hunk =~ /^[- ](.*\n)/mg;
	my $after = join '',
	  map { /\A\+/ ? pattern_of(substr($_, 1), '(?s:.*?)') : quotemeta substr $_, 1 }
	  $hunk =~ /^([+ ].*\n)/mg;
	my $count = $text =~ s/^$after/$before/gm;

	return $count == 1 ? $text : undef;
}

# Close the gaps that pieces have left.
sub tidy
{
	my ($path, $text) = @_;

	$text =~ s/\n\n+\z/\n/;
	return $text if $path =~ /README\z|\.out\z/;
	$text =~ s/\n{3,}/\n\n/g;
	$text =~ s/\n\n(\t*\};?\n)/\n$1/g;
	$text =~ s/^(\t*\{\n)\n/$1/gm;
	return $text;
}

1;
