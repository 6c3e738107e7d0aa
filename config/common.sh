# shellcheck shell=bash disable=SC2034
# Sourced by every shell script here: strict mode, locations and messages.

set -euo pipefail
shopt -s inherit_errexit 2>/dev/null || true

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pgundo
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}

# Every build gets these; a later option on the command line overrides them.
default_configure_options=(--with-lz4 --with-zstd --with-icu --enable-depend)

# Where the Debian package installs, beside the distribution's PostgreSQL
package_prefix=/usr/lib/pgundo

# shellcheck source=config/release
. "$top/config/release"

# PostgreSQL's makefiles generate headers only in what they take for the
# outermost make.
unset MAKELEVEL MAKEFLAGS MFLAGS

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
is_root() { [ "$(id -u)" -eq 0 ]; }

# logged FILE COMMAND...: run quietly, and show the end of the output on failure.
logged() {
	local log=$1
	shift
	"$@" >"$log" 2>&1 && return
	tail -n 40 "$log" >&2
	die "\"$*\" failed; its output is in $log"
}

sha256() {
	perl -MDigest::SHA -e 'print Digest::SHA->new(256)->addfile(shift, "b")->hexdigest' "$1"
}

# git in the assembled tree, whoever owns it and whatever their settings
tree_git() {
	plain_git -C "$top/postgres" --git-dir="$top/postgres/.git" "$@"
}

# our_files PATTERN: the matching files that we add to the fork, saved or not
our_files() {
	{
		tree_git diff --name-only --no-renames --diff-filter=A pristine --
		tree_git ls-files --others --exclude-standard
	} | { grep -E "$1" || true; }
}

plain_git() {
	GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 git "$@"
}
