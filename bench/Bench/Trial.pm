# One run of one experiment on one side: an empty database, on a server
# freshly started with that side's settings.
package Bench::Trial;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(restart_server await_undo_discard);
use Bench::Session;
use List::Util qw(max);

use constant DATABASE => 'bench';

# Takes scale, seconds, pause, and a hash of server settings.
sub new
{
	my ($class, %options) = @_;
	my $self = bless { %options, series => {} }, $class;

	Bench::Session->new->run(
		sprintf 'DROP DATABASE IF EXISTS %1$s WITH (FORCE); CREATE DATABASE %1$s', DATABASE);
	$self->restart;
	await_undo_discard();
	return $self;
}

sub restart
{
	my ($self) = @_;
	delete $self->{db};
	restart_server(%{ $self->{settings} });
	return;
}

sub new_session { return Bench::Session->new(DATABASE); }
sub db { my ($self) = @_; return $self->{db} //= $self->new_session; }
sub seconds { my ($self) = @_; return $self->{seconds}; }
sub pause { my ($self) = @_; return $self->{pause}; }

# Pairs of a time and a value, for experiments that want them charted
sub series { my ($self, $name) = @_; return $self->{series}{$name} //= []; }

sub series_names
{
	my ($self) = @_;
	my @names = sort keys %{ $self->{series} };
	return @names;
}

# A published size, at the scale of this run
sub rows
{
	my ($self, $published) = @_;
	return max(1, int($published * $self->{scale}));
}

1;
