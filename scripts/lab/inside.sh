# shellcheck shell=bash
# The start of each part that runs inside a lab.

# shellcheck source=scripts/lib/common.sh
. "${BASH_SOURCE[0]%/*}/common.sh"
# shellcheck source=scripts/lab/layout.sh
. "${BASH_SOURCE[0]%/*}/layout.sh"

# The parts add network devices and start a DHCP server, which must never happen on the host.
[[ -e $lab_copy/ready ]] || die "this is a part of drover-lab, and runs only inside a lab"
say() { printf 'drover-lab: %s\n' "$*" >&2; }
umask 022
