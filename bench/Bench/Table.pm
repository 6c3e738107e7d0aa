# Lays out figures as text that reads well in a terminal and as Markdown.
package Bench::Table;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use List::Util qw(max);

our @EXPORT_OK = qw(format_number format_ratio format_table median);

sub median
{
	my @values = @_;
	@values = sort { $a <=> $b } @values;
	return ($values[ $#values / 2 ] + $values[ @values / 2 ]) / 2;
}

# At least three significant digits
sub format_number
{
	my ($value) = @_;
	my $decimals = grep { $value && abs($value) < $_ } 100, 10, 1;
	return sprintf '%.*f', $decimals, $value;
}

sub format_ratio
{
	my ($value, $baseline) = @_;
	return $baseline > 0 ? sprintf('%.2f', $value / $baseline) : '';
}

# The first $labels columns are aligned left, the others right.
sub format_table
{
	my ($labels, $header, @rows) = @_;
	my @widths = map {
		my $column = $_;
		max(3, map { length $_->[$column] } $header, @rows)
	} 0 .. $#$header;
	my @rule = map { '-' x ($widths[$_] - 1) . ($_ < $labels ? '-' : ':') } 0 .. $#widths;
	my $format = join ' | ', map { $_ < $labels ? "%-$widths[$_]s" : "%$widths[$_]s" } 0 .. $#widths;

	return join '', map { sprintf "| $format |\n", @$_ } $header, \@rule, @rows;
}

1;
