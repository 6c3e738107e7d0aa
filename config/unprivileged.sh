# shellcheck shell=bash disable=SC2154
# Sourced, after common.sh, by the scripts that start servers. A server will
# not run as root, and another user may be unable to read the checkout, so
# under root these scripts work on copies.

server_user=${SERVER_USER:-nobody}

# Create the temporary directory $scratch, unless an earlier one is given, and set
# $as_server_user to the command prefix that drops root's privileges, if any.
# shellcheck disable=SC2120
make_scratch() {
	scratch=${1:-$(mktemp -d "${TMPDIR:-/tmp}/pgundo.XXXXXX")}
	as_server_user=(env)
	is_root || return 0

	have setpriv || die "setpriv is missing; run this as an ordinary user"
	local drop=(setpriv --reuid "$server_user" --regid "$(id -g "$server_user")" --clear-groups)
	local ccache_dir=/var/tmp/pgundo-ccache-$server_user dir dirs path=

	chown "$server_user" "$scratch"
	"${drop[@]}" test -w "$scratch" || die "$server_user cannot reach $scratch; set TMPDIR"

	IFS=: read -ra dirs <<<"$PATH"
	for dir in "${dirs[@]}"; do
		if "${drop[@]}" test -x "$dir"; then
			path+=${path:+:}$dir
		fi
	done

	# The compiler cache outlives the copy, unless someone else owns its place.
	if ! "${drop[@]}" mkdir -p "$ccache_dir" || ! "${drop[@]}" test -O "$ccache_dir"; then
		ccache_dir=$scratch/ccache
	fi

	as_server_user=("${drop[@]}" env -u XDG_CACHE_HOME -u XDG_CONFIG_HOME -u XDG_RUNTIME_DIR
		"HOME=$scratch" "USER=$server_user" "LOGNAME=$server_user" "PATH=$path"
		"CCACHE_DIR=$ccache_dir" "CCACHE_BASEDIR=$scratch" CCACHE_NOHASHDIR=1)
}

# Copy the assembled tree, without its history, to $scratch/postgres.
copy_tree_to_scratch() {
	mkdir "$scratch/postgres"
	find "$top/postgres" -mindepth 1 -maxdepth 1 ! -name .git \
		-exec cp -RPp -t "$scratch/postgres" {} +
}

# Copy a build directory to $copy, in $scratch, along with the tree.
copy_build_to_scratch() {
	copy=$scratch/${1##*/}
	copy_tree_to_scratch
	cp -RPp "$1" "$copy"
	"$top/config/relocate-build" "$copy" "$1" "$copy" "$top/postgres" "$scratch/postgres"
}

hand_over_scratch() {
	if is_root; then
		chown -Rh "$server_user" "$scratch"
	fi
}

in_scratch() {
	(cd "$scratch" && "${as_server_user[@]}" "$@")
}

# Run a command, and keep $scratch only if it fails.
finish_scratch() {
	local status=0

	"$@" || status=$?
	if [ "$status" -eq 0 ]; then
		rm -rf "$scratch"
	else
		say "The logs and differences are under $scratch"
	fi
	return "$status"
}

run_in_scratch() {
	hand_over_scratch
	finish_scratch in_scratch "$@"
}
