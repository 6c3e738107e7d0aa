# Draws the benchmarks' results as SVG.
package Bench::Chart;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use List::Util qw(max min);

our @EXPORT_OK = qw(ratio_chart throughput_chart);

my ($blue, $orange, $grey) = ('#2166ac', '#d95f02', '#888888');

sub document
{
	my ($width, $height, @elements) = @_;
	return join "\n",
	  qq{<svg xmlns="http://www.w3.org/2000/svg" width="$width" height="$height" font-family="sans-serif" font-size="12">},
	  qq{<rect width="$width" height="$height" fill="white"/>}, @elements, "</svg>\n";
}

sub text
{
	my ($x, $y, $anchor, $content, $colour) = @_;
	$content =~ s/([&<])/'&#' . ord($1) . ';'/ge;
	return sprintf '<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>',
	  $x, $y, $anchor, $colour // 'black', $content;
}

sub line
{
	my ($colour, $width, @points) = @_;
	return sprintf '<polyline fill="none" stroke="%s" stroke-width="%s" points="%s"/>',
	  $colour, $width, join ' ', map { sprintf '%.1f,%.1f', @$_ } @points;
}

# One bar for each [label, ratio], on a logarithmic scale that ends at 16.
sub ratio_chart
{
	my @bars = @_;
	my ($middle, $doubling, $row, $top) = (740, 50, 18, 50);
	my $bottom = $top + $row * @bars;
	my $x_of = sub { $middle + $doubling * log(min(16, max(1 / 16, $_[0]))) / log 2 };
	my @elements = text($middle, 18, 'middle', 'Ratio to heap, or to no compression: lower is better');

	for my $tick (1 / 16, 1 / 4, 1, 4, 16)
	{
		my $x = $x_of->($tick);
		push @elements, line($grey, 0.5, [ $x, $top - 5 ], [ $x, $bottom ]),
		  text($x, $top - 10, 'middle', $tick < 1 ? '1/' . 1 / $tick : $tick);
	}
	for my $i (0 .. $#bars)
	{
		my ($label, $ratio) = @{ $bars[$i] };
		my $y = $top + $row * ($i + 0.5);
		push @elements, text(490, $y + 4, 'end', $label),
		  text(530, $y + 4, 'end', sprintf '%.2f', $ratio),
		  line($ratio > 1 ? $orange : $blue, $row - 6, [ $middle, $y ], [ $x_of->($ratio), $y ]);
	}
	return document(970, $bottom + 15, @elements);
}

my ($columns, $panel_width, $panel_height) = (3, 340, 200);

sub throughput_panel
{
	my ($position, $title, @series) = @_;
	my $left = 60 + $panel_width * ($position % $columns);
	my $top = 50 + $panel_height * int($position / $columns);
	my ($right, $bottom) = ($left + $panel_width - 75, $top + $panel_height - 60);
	my @points = map { @{ $_->{points} } } @series;
	my $duration = max(1, map { $_->[0] } @points);
	my $peak = max(1, map { $_->[1] } @points);
	my @elements = (
		text($left, $top - 8, 'start', $title),
		line($grey, 1, [ $left, $top ], [ $left, $bottom ], [ $right, $bottom ]),
		text($left - 4, $top + 8, 'end', int $peak),
		text($left - 4, $bottom, 'end', 0),
		text($right, $bottom + 15, 'end', int($duration) . ' s'));

	for my $i (0 .. $#series)
	{
		my $colour = ($orange, $blue)[$i];
		push @elements, text($left + 60 * $i, $bottom + 15, 'start', $series[$i]{name}, $colour),
		  line($colour, 1.5,
			map { [ $left + ($right - $left) * $_->[0] / $duration, $bottom - ($bottom - $top) * $_->[1] / $peak ] }
			  @{ $series[$i]{points} });
	}
	return @elements;
}

# One panel for each [title, {name, points}, {name, points}].
sub throughput_chart
{
	my @panels = @_;
	return document(
		$columns * $panel_width,
		20 + $panel_height * int((@panels + $columns - 1) / $columns),
		text(60, 18, 'start', '"held": a snapshot is open for the first half, or for the second quarter of "jobs".'),
		map { throughput_panel($_, @{ $panels[$_] }) } 0 .. $#panels);
}

1;
