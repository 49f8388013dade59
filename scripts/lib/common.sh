# shellcheck shell=bash
# Messages and waiting, for every bash script of the project.

# Ordinary users on Debian lack the sbin folders, where depmod, ip and mke2fs live.
PATH=$PATH:/usr/sbin:/sbin

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
	say "$@"
	exit 1
}

# await SECONDS COMMAND...: polls until COMMAND succeeds; fails once the time is up.
await() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		((SECONDS <= deadline)) || return 1
		sleep 0.05
	done
}
