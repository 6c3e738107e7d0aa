# The text that each of our own files has at each step of the series. Only the
# finished files are stored; the earlier texts are derived from them.
package Fork::Stages;

use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename);
use Fork::BuildFile qw(is_build_file without_absent);
use Fork::Part qw(without_part without_text without_hunk tidy);
use Fork::Patch;
use Fork::Reference qw(without_includes without_sections without_links);
use List::Util qw(min);

my %take_back = (Part => \&without_part, Text => \&without_text, In => \&without_hunk);

# $texts has the finished files, and $arrives the index of the patch of each.
sub new
{
	my ($class, $texts, $arrives, @patches) = @_;
	my $self = bless { texts => $texts, arrives => {%$arrives}, misfits => [] }, $class;
	my @sources = grep { !is_build_file($_) } keys %$texts;

	# A build file comes with the first file below it.
	for my $path (grep { is_build_file($_) } keys %$texts)
	{
		my $directory = $path =~ s{[^/]+\z}{}r;
		$self->{arrives}{$path} = min(@$arrives{ grep { index($_, $directory) == 0 } @sources })
		  // $arrives->{$path};
	}
	$self->{source_arrives}{ basename($_) } = $arrives->{$_} for grep { /\.c\z/ } @sources;

	for my $step (reverse 0 .. $#patches)
	{
		$self->{id_arrives}{$_} = $step for $patches[$step]->diff =~ /^\+.* id="([\w-]+)"/mg;
		$self->take_back($step, $patches[$step], $_) for $patches[$step]->pieces;
	}
	return $self;
}

# The pieces that patches claim and our files lack, as messages
sub misfits { my ($self) = @_; return @{ $self->{misfits} }; }

# A file without the pieces of the patches after this step
sub claimed_text
{
	my ($self, $path, $step) = @_;
	my $earlier = $self->{before}{$path} // {};
	my $next = min(grep { $_ > $step } keys %$earlier);

	return defined $next ? $earlier->{$next} : $self->{texts}{$path};
}

# Call this for the last step first.
sub take_back
{
	my ($self, $step, $patch, $piece) = @_;
	my ($kind, $pattern, $what) = @$piece;
	my $regex = Fork::Patch::regex_of($pattern);
	my $found;

	for my $path (grep { $_ =~ $regex } keys %{ $self->{texts} })
	{
		if ($kind eq 'Part' && $what =~ /\.c\z/)
		{
			$found = $self->{section_arrives}{$path}{$what} = $step;
			next;
		}
		next if $self->{arrives}{$path} >= $step;
		my $text = $take_back{$kind}->($path, $self->claimed_text($path, $step - 1), $what) // next;
		$found = $self->{before}{$path}{$step} = $text;
	}
	push @{ $self->{misfits} },
	  sprintf("patches/%s.patch claims what %s does not have in one place:\n%s\n",
		$patch->name, $pattern, $what =~ s/\n\z//r =~ s/^/    /gmr)
	  unless defined $found;
	return;
}

# The manual's ids and entities that are yet to come
sub absent_from_manual
{
	my ($self, $step) = @_;
	my %absent = map { $_ => $self->{id_arrives}{$_} > $step } keys %{ $self->{id_arrives} };

	for my $path (grep { /\.sgml\z/ } keys %{ $self->{texts} })
	{
		$absent{$_} = 1 for $self->{texts}{$path} =~ / id="([\w-]+)"/g;
		if ($self->{arrives}{$path} > $step)
		{
			$absent{ basename($path, '.sgml') } = 1;
			next;
		}
		$absent{$_} = 0 for $self->claimed_text($path, $step) =~ / id="([\w-]+)"/g;
	}
	return \%absent;
}

# The files that a step has, as a hash from each path to its text
sub at
{
	my ($self, $step) = @_;
	my %absent = map { $_ => $self->{arrives}{$_} > $step } keys %{ $self->{texts} };
	my $manual_lacks = $self->absent_from_manual($step);
	my %files;

	for my $path (grep { !$absent{$_} } keys %absent)
	{
		my $text = $self->claimed_text($path, $step);
		my $lacks_source = sub {
			my $arrives = $self->{section_arrives}{$path}{ $_[0] } // $self->{source_arrives}{ basename($_[0]) };
			return ($arrives // 0) > $step;
		};

		$text = without_absent($path, $text, \%absent) if is_build_file($path);
		$text = without_includes($text, sub { $absent{"src/include/$_[0]"} }) if $path =~ /\.[ch]\z/;
		$text = without_sections($text, $lacks_source) if $path =~ /\.h\z/;
		$text = without_links($text, sub { $manual_lacks->{ $_[0] } }) if $path =~ /\.sgml\z/;
		$files{$path} = $text eq $self->{texts}{$path} ? $text : tidy($path, $text);
	}
	return \%files;
}

1;
