# Assembling, saving, exporting and moving the pin, on a toy release.

use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256_hex);
use File::Temp qw(tempdir);
use FindBin;
use Test::More;
use lib "$FindBin::RealBin/..";
use Fork::Util qw($top read_file write_file);

my $dir = tempdir(CLEANUP => 1);
my $output;

local $ENV{XDG_CACHE_HOME} = "$dir/cache";
local $ENV{PG_TARBALL};

sub run
{
	my ($command) = @_;
	$output = qx{($command) 2>&1};
	return $? == 0;
}

sub succeeds
{
	my ($command, $name) = @_;
	return ok(run($command), $name // $command) || diag $output;
}

sub refuses
{
	my ($command, $message, $name) = @_;
	ok(!run($command), "$name: fails");
	return like($output, $message, "$name: says why");
}

sub edit
{
	my ($path, $old, $new) = @_;
	my $text = read_file($path);
	$text =~ s/^\Q$old\E$/$new/m or die "$path lacks $old";
	write_file($path, $text);
	return;
}

sub unsaved { return scalar qx{git -C postgres status --porcelain}; }

# Make a release, offer it through PG_TARBALL, and return its checksum.
sub release
{
	my ($version, %files) = @_;
	write_file("$dir/postgresql-$version/$_", $files{$_}) for keys %files;
	run("tar -C $dir -cjf $dir/$version.tar.bz2 postgresql-$version") or die $output;
	$ENV{PG_TARBALL} = "$dir/$version.tar.bz2"; ## no critic (RequireLocalizedPunctuationVars)
	return sha256_hex(read_file($ENV{PG_TARBALL}));
}

my $typedefs = 'src/tools/pgindent/typedefs.list';
my %files = (
	'configure' => "\n",
	'src/core.c' => join('', map { "line $_\n" } 1 .. 60),
	'src/table.c' => join('', map { "entry $_\n" . "same\n" x 10 } 1 .. 5),
	$typedefs => "Alpha\nOmega\n");
my $checksum = release('18.1', %files);

mkdir "$dir/repo" and chdir "$dir/repo" or die $!;
run("cp -R $top/config .") or die $output;
write_file('patches/00-toy.txt', "Toy series\n\nIts blurb.\nInclude: figures.md#Speed\n");
write_file('figures.md', "# Figures\n\n## Speed\n\nFast.\n\n## Size\n\nSmall.\n");

write_file('config/release', "PG_VERSION=18.1\nPG_SHA256=" . '0' x 64 . "\n");
refuses('config/assemble', qr/SHA-256 is not/, 'wrong checksum');
write_file('config/release', "PG_VERSION=18.1\nPG_SHA256=$checksum\n");
succeeds('config/assemble');

# New work needs a patch, and a new directory travels as a whole.
edit('postgres/src/core.c', 'line 30', 'second');
write_file('postgres/src/new/a.c',
	"typedef struct Mine\n{\n\tint a;\n} Mine;\ntypedef void (*my_hook) (int x);\n");
refuses('config/save', qr/core\.c: name a patch.*a\.c: no patch claims/s, 'no patch yet');
succeeds('config/save --patch 0020-second');
is(unsaved(), '', 'all is saved');
like(read_file('patches/0020-second.patch'), qr{^Files: src/new/\*$}m, 'directory claimed');
is(read_file("postgres/$typedefs"), "Alpha\nMine\nOmega\nmy_hook\n", 'typedefs derived');

# An earlier patch can edit the same file without disturbing a later one.
my $second = read_file('patches/0020-second.patch');
edit('postgres/src/core.c', 'line 10', "first\nfirst again");
succeeds('config/save --patch 0010-first');
is(read_file('patches/0020-second.patch'), $second, 'later patch unchanged');
edit('postgres/src/core.c', 'second', 'second, revised');
refuses('config/save', qr/0010-first, 0020-second/, 'two candidates');
refuses('config/save --patch first', qr/touches lines of a patch after/, 'wrong patch');
succeeds('config/save --patch second');

rename 'postgres/src/new/a.c', 'postgres/src/new/b.c' or die $!;
succeeds('config/save');
ok(-e 'src/new/b.c' && !-e 'src/new/a.c', 'rename saved');

# Assembling keeps times and unsaved work; saving merges.
utime 1000, 1000, 'postgres/src/core.c' or die $!;
write_file('src/new/c.h', "new\n");
write_file('postgres/configure', "unsaved\n");
succeeds('config/assemble');
is((stat 'postgres/src/core.c')[9], 1000, 'unchanged file keeps its time');
is(read_file('postgres/src/new/c.h'), "new\n", 'new file assembled');
is(unsaved(), " M configure\n", 'unsaved work kept');
refuses('config/export-series', qr/unsaved work/, 'export of unsaved work');
write_file('postgres/configure', $files{configure});

edit('postgres/src/core.c', 'line 50', 'from the tree');
edit('patches/0010-first.patch', '+first again', '+from the repository');
refuses('config/assemble', qr{overwrite unsaved work.*src/core\.c}s, 'work in the way');
succeeds('config/save --patch second');
like(read_file('postgres/src/core.c'), qr/from the repository.*from the tree/s, 'both kept');

write_file('src/new/c.h', "theirs\n");
write_file('postgres/src/new/c.h', "ours\n");
refuses('config/save', qr/nothing saved.*conflicts/, 'conflict');
is(read_file('src/new/c.h') . read_file('postgres/src/new/c.h'), "theirs\nours\n", 'neither lost');
write_file('src/new/c.h', "ours\n");

# A hunk among look-alike lines stays in place when an earlier patch moves it.
write_file('postgres/src/table.c',
	$files{'src/table.c'} =~ s/(entry 3\n(?:same\n){5})/${1}mark\n/r);
succeeds('config/save --patch second');
edit('postgres/src/table.c', 'entry 1', "entry 1" . "\nadded" x 11);
succeeds('config/save --patch first');
like(read_file('postgres/src/table.c'), qr/entry 3\n(?:same\n){5}mark\n/, 'hunk in place');

succeeds('config/export-series');
like(read_file('out/series/00-toy/0000-cover-letter.patch'),
	qr{\[PATCH 0/2\] Toy series\n\nIts blurb\.\nFast\.\n\n(?!## Size)}, 'cover letter');

is(read_file('out/series/steps') =~ tr/\n//, 2, 'each step is listed');
succeeds('CHECKS=size config/check-series 0015-0020; rmdir "$(readlink build-series/scratch)"');
like($output, qr/\Aok - 0020-second: \d+ lines\n\z/, 'only the chosen step is checked');

# A later patch claims a line of an earlier one's file.
write_file('src/old.c', "early\nlate(1);\n");
edit('patches/0010-first.patch', '---', "---\nFiles: src/old.c");
edit('patches/0020-second.patch', '---', "---\nText: src/old.c late(...);");
succeeds('config/assemble');
is(qx{git -C postgres show HEAD~:src/old.c}, "early\n", 'the earlier step lacks it');
edit('postgres/src/old.c', 'late(1);', 'renamed(1);');
edit('postgres/src/core.c', 'line 31', 'third');
succeeds('config/save --patch second', 'a claim that no longer fits stops no work');
refuses('config/export-series', qr/0020-second\.patch claims.*late/s, 'export with that claim');
edit('patches/0020-second.patch', 'Text: src/old.c late(...);', 'Text: src/old.c renamed(...);');
succeeds('config/assemble && config/export-series');

$files{'src/core.c'} =~ s/^line 1$/a\nnew\nheader/m;
release('18.2', %files);
succeeds('config/move-pin 18.2', 'pin moves when hunks only shift');
like(read_file('postgres/src/core.c'), qr/header.*first/s, 'new release assembled');

$files{'src/core.c'} =~ s/^line 30$/changed upstream/m;
release('18.3', %files);
refuses('config/move-pin 18.3', qr{0020-second +src/core\.c: 1 of 2 hunks}, 'clash');
like(read_file('patches/0020-second.rej'), qr/^\+second, revised$/m, 'hunk set aside');
like(read_file('postgres/src/core.c'), qr/changed upstream.*from the tree/s, 'rest assembled');
refuses('config/export-series', qr/set aside/, 'export with hunks set aside');

chdir '/';
done_testing();
