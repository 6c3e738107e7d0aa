# What our own files say of things that a step of the series does not have yet.
# Such a reference comes with the thing itself.
package Fork::Reference;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(without_includes without_sections without_links);

# In these, $lacks tells whether the step is without the thing named.

sub without_includes
{
	my ($text, $lacks) = @_;
	return $text =~ s{^(#include "(.+)"\n)}{my $line = $1; $lacks->("$2") ? '' : $line}gmer;
}

# A header's declarations stand under comments that name the files they are of.
sub without_sections
{
	my ($text, $lacks) = @_;
	my $kept = '';

	for my $section (split m{^(?=/\* (?:-+ |in )?[\w/]+\.c\b.*\*/$|#endif\s+/\* \w+_H \*/$)}m, $text)
	{
		my ($file) = $section =~ m{\A/\* (?:-+ |in )?([\w/]+\.c)\b};
		$kept .= $section unless $file && $lacks->($file);
	}
	return $kept;
}

# Leave out the manual's entities and linking paragraphs, and items left empty.
sub without_links
{
	my ($text, $lacks) = @_;
	my @open = ('');

	$text =~ s{^( *&([\w-]+);\n)}{my $line = $1; $lacks->("$2") ? '' : $line}gme;
	for my $piece (split m{(^ *<para>|</para>\n)}m, $text)
	{
		push @open, '' if $piece =~ /\A *<para>\z/;
		$open[-1] .= $piece;
		next unless $piece eq "</para>\n" && @open > 1;

		my $paragraph = pop @open;
		$open[-1] .= $paragraph
		  unless grep { $lacks->($_) } $paragraph =~ /linkend="([\w-]+)"/g;
	}
	$text = join '', @open;
	$text =~ s{^ *<varlistentry>\s*<term>.*</term>\s*<listitem>\s*</listitem>\s*</varlistentry>\n}{}gm;
	$text =~ s{^ *<(listitem|step)>\s*</\1>\n}{}gm;
	return $text;
}

1;
