/* filter.h - a cgroup's device filter. It forbids opening some character devices, and allows all else. */
#pragma once

#include <linux/bpf.h>

#include "bmc-agent/jobs/gpus.h"
#include "lib/err.h"

typedef VEC(struct bpf_insn) filter_program;

filter_program filter_compile(const device_list *denied); /* the caller frees it with VEC_FREE() */
/* The filter lasts as long as the cgroup, and holds for those within it. */
int filter_attach(int cgroup_fd, const device_list *denied, struct err *err);
