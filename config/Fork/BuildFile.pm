# Our own Makefiles and meson.build files, cut down for a step of the series
# that has only some of the files that they name.
package Fork::BuildFile;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use File::Basename qw(dirname);

our @EXPORT_OK = qw(is_build_file without_absent);

sub is_build_file
{
	my ($path) = @_;
	return $path =~ m{/(?:Makefile|meson\.build)\z};
}

# $absent has the paths of our files that are yet to come.
sub without_absent
{
	my ($path, $text, $absent) = @_;
	my $directory = dirname($path);
	my $lacks = sub { $absent->{"$directory/$_[0]"} };

	if ($path =~ /\.build\z/)
	{
		$text =~ s{^( *'([^'\n]+)',\n)}{$lacks->($2) || $lacks->("sql/$2.sql") ? '' : $1}gme;
		$text =~ s{^(subdir\('(\w+)'\)\n)}{$lacks->("$2/meson.build") ? '' : $1}gme;
		return $text;
	}
	$text =~ s{( \\\n\t(\w+)\.o)}{$lacks->("$2.c") ? '' : $1}ge;
	$text =~ s{^SUBDIRS =\K(.*)}{join '', map { " $_" } grep { !$lacks->("$_/Makefile") } split ' ', $1}me;
	$text =~ s{^REGRESS =\K(.*)}{join '', map { " $_" } grep { !$lacks->("sql/$_.sql") } split ' ', $1}me;
	return $text;
}

1;
