# shellcheck shell=bash disable=SC2154
# Starts nodes that are processes, inside the lab.

# local_start NUMBER: its hardware is the tree nodes/nK.root if there is one, and else nodes/nK.json.
# One at a time, because the head node gives out names in order of enrolment.
local_start() {
	mkdir -p "$lab_files/nodes/n$1"
	spawn "$lab_files/log/n$1.log" unshare --net --uts --mount --propagation slave \
		"$lab_parts/local-node" "$1" "${local_pin:=$(drover cluster pin)}"
	drover node wait "n$1" --timeout 60
}

local_start_with_gpus() {
	"$lab_parts/gpu-tree" "$lab_files/nodes/n$1.root"
	local_start "$1"
}
