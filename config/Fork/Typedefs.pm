# Derives the entries that pgindent's typedefs.list needs from C source.
package Fork::Typedefs;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw($typedefs_list typedefs_added merge_typedefs);

our $typedefs_list = 'src/tools/pgindent/typedefs.list';

sub typedefs_in
{
	my ($source) = @_;

	$source =~ s{/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)+'}{ }gs;

	# Instances of simplehash.h
	my @names = map { ("${_}_hash", "${_}_iterator") }
	  $source =~ /^#define\s+SH_PREFIX\s+(\w+)/mg;

	while ($source =~ /^\s*typedef\b((?:[^;{}]++|(\{(?:[^{}]++|(?2))*\}))*);/mg)
	{
		my $declaration = $1 =~ s/\{.*\}|\[.*?\]|\bpg_attribute_\w+\s*\(.*?\)//gsr;
		push @names, $1
		  if $declaration =~ /\(\s*\*?\s*(\w+)\s*\)\s*\(/
		  || $declaration =~ /(\w+)\s*(?:\(|\z)/;
	}
	return @names;
}

# The type names that the new source declares and the old does not.
sub typedefs_added
{
	my ($old, $new) = @_;
	my %known = map { $_ => 1 } typedefs_in($old);
	return grep { !$known{$_} } typedefs_in($new);
}

# Add names to the text of a list, leaving its other lines where they are.
sub merge_typedefs
{
	my ($list, @names) = @_;
	my @lines = split /\n/, $list;
	my %listed = map { $_ => 1 } @lines;
	my @missing = sort grep { !$listed{$_}++ } @names;
	my @merged;

	for my $line (@lines)
	{
		push @merged, shift @missing while @missing && $missing[0] lt $line;
		push @merged, $line;
	}
	return join '', map { "$_\n" } @merged, @missing;
}

1;
