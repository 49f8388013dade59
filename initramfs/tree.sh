# shellcheck shell=bash
# For the scripts that assemble file trees and archives for nodes. None of this needs root.

# shellcheck source=scripts/lib/common.sh
. "${BASH_SOURCE[0]%/*}/../scripts/lib/common.sh"
umask 022

# use_scratch: sets $scratch to a folder that lasts until the script ends.
use_scratch() {
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	chmod 755 "$scratch"
}

# copy_modules KERNEL TREE MODULE...: the modules, all that they need, and depmod's indexes.
# KERNEL is the folder of scripts/kernel.
copy_modules() {
	local kernel=$1 tree=$2 version files file
	version=$(<"$kernel/version")
	files=$(modprobe --config /dev/null --dirname "$kernel" --set-version "$version" \
		--show-depends --all "${@:3}" 2>&1) || die "$(grep -v '^insmod' <<<"$files")"
	while read -r file; do
		install -D -m 644 "$kernel/lib/modules/$file" "$tree/lib/modules/$file"
	done < <(sed -n 's|^insmod .*/lib/modules/\([^ ]*\).*|\1|p' <<<"$files" | sort -u)
	install -m 644 "$kernel/lib/modules/$version"/modules.{order,builtin,builtin.modinfo} \
		"$tree/lib/modules/$version"
	depmod --config /dev/null --basedir "$tree" "$version"
}

# run_packaged ROOT PROGRAM ARGUMENT...: runs a program of scripts/boot-packages on its own libraries.
run_packaged() {
	local libraries=$1/lib/x86_64-linux-gnu
	"$libraries/ld-linux-x86-64.so.2" --inhibit-cache \
		--library-path "$libraries:$1/usr/lib/x86_64-linux-gnu" "${@:2}"
}

# archive TREE: prints it in the kernel's initramfs format, owned by root.
archive() {
	(cd "$1" && find . -mindepth 1 -printf '%P\0' | LC_ALL=C sort -z |
		cpio --create --null --format=newc --owner=0:0 --reproducible --quiet)
}
