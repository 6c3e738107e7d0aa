# shellcheck shell=bash disable=SC2154
# Sourced, after common.sh, by the scripts that write to out/.

# What leaves the repository must be what the repository holds.
require_saved_tree() {
	if [ -n "$(tree_git status --porcelain)" ] ||
		[ "$(tree_git rev-parse HEAD)" != "$(tree_git rev-parse refs/pgundo/assembled)" ]; then
		die "postgres/ has unsaved work; run \"make save\""
	fi
	if compgen -G "$top/patches/*.rej" >&2; then
		die "these hunks were set aside; redo them, and remove the files"
	fi
}

fork_version() {
	sed -n 's/^#define PGUNDO_VERSION "\(.*\)"$/\1/p' "$top/src/include/utils/pgundo_version.h"
}

# clone_pristine DIRECTORY: check out the release, to apply the series to
clone_pristine() {
	plain_git init --quiet -b series "$1"
	echo "$top/postgres/.git/objects" >"$1/.git/objects/info/alternates"
	plain_git -C "$1" reset --quiet --hard "$(tree_git rev-parse pristine)"
	plain_git -C "$1" config user.name pgundo
	plain_git -C "$1" config user.email pgundo@localhost
	plain_git -C "$1" config gc.auto 0
}
