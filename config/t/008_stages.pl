# The earlier texts of our files, as derived from the finished ones.

use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/..";
use Fork::Patch;
use Fork::Stages;
use Test::More;

# $path comes with the first of two steps, and "late" files with the second.
sub stages
{
	my ($path, $text, @pieces) = @_;
	my @patches = map { Fork::Patch->new($_, "$_\n") } qw(first second);
	my %late = (
		'src/late.c' => '',
		'src/include/late.h' => '',
		'doc/late.sgml' => qq{<sect1 id="later">\n</sect1>\n});

	$patches[1]{pieces} = \@pieces;
	return Fork::Stages->new({ $path => $text, %late },
		{ $path => 0, map { $_ => 1 } keys %late }, @patches);
}

sub earlier_is
{
	my ($name, $expected, $path, $text, @pieces) = @_;
	my $stages = stages($path, $text, @pieces);

	return is_deeply([ $stages->at(0)->{$path}, $stages->at(1)->{$path}, $stages->misfits ],
		[ $expected, $text ], $name);
}

my $kept = "/* Kept. */\nvoid\nkept(void)\n{\n}\n";

earlier_is('a function', $kept, 'src/a.c',
	"$kept\n/*\n * Not yet.\n */\nstatic int\ngone(int a)\n{\n\tif (a)\n\t{\n\t}\n}\n",
	"Part: src/a.c gone\n");
earlier_is('a section', "One\n---\n\na\n\n\nThree\n-----\n", 'src/README',
	"One\n---\n\na\n\n\nTwo\n---\n\nb\n\n\nThree\n-----\n", "Part: src/README Two\n");
earlier_is('text', "a;\nb;\n", 'src/a.c', "\tf(1);\na;\n\tf(2, 3);\nb || c;\n",
	"Text: src/* f(...);\n", "Text: src/a.c  || c\n");
earlier_is('hunks', "a\nold\nd\n", 'src/a.c', "a\nif (x)\n\ty;\nd\ne\n",
	"In: src/a.c\n-old\n+if (...;\n@@\n d\n+e\n");
earlier_is('an include', qq{#include "c.h"\n}, 'src/a.c', qq{#include "c.h"\n#include "late.h"\n});

my $header = "/* other.c */\nint a;\n\n/* late.c: why */\nint b;\n\n#endif\t/* A_H */\n";

earlier_is("a header's section", "/* other.c */\nint a;\n\n#endif\t/* A_H */\n", 'src/a.h', $header);
earlier_is('a claimed one', "#endif\t/* A_H */\n", 'src/a.h', $header, "Part: src/a.h other.c\n");

earlier_is('links to what is to come', "<para>\nA\n</para>\n", 'doc/a.sgml', <<'END', "Part: doc/a.sgml own\n");
<para>
A
 <listitem>
  <para>
   <xref linkend="later"/>
  </para>
 </listitem>
</para>
&late;
<para>
 <xref linkend="own"/>
</para>
<sect2 id="own">
</sect2>
END

is(scalar stages('src/a.c', "a\n", "Part: src/a.c missing\n")->misfits, 1, 'a claim on nothing');
is(scalar stages('src/a.c', "a\na\n", "In: src/a.c\n+a\n")->misfits, 1, 'a hunk that fits twice');

done_testing();
