#include "bmc-agent/jobs/filter.h"

#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* The kernel passes the request in register 1, and takes the answer from register 0. */
enum {
	ANSWER,
	REQUEST,
	KIND,
	MAJOR,
	MINOR,
	ACCESS,
};

#define LOAD(to, field)                                                                                      \
	(struct bpf_insn)                                                                                    \
	{                                                                                                    \
		BPF_LDX | BPF_MEM | BPF_W, to, REQUEST, offsetof(struct bpf_cgroup_dev_ctx, field), 0        \
	}
#define MASK(reg, bits)                                                                                      \
	(struct bpf_insn)                                                                                    \
	{                                                                                                    \
		BPF_ALU64 | BPF_AND | BPF_K, reg, 0, 0, bits                                                 \
	}
#define SET(reg, value)                                                                                      \
	(struct bpf_insn)                                                                                    \
	{                                                                                                    \
		BPF_ALU64 | BPF_MOV | BPF_K, reg, 0, 0, value                                                \
	}
#define SKIP_IF(reg, test, value, count)                                                                     \
	(struct bpf_insn)                                                                                    \
	{                                                                                                    \
		BPF_JMP | (test) | BPF_K, reg, 0, count, value                                               \
	}
#define RETURN                                                                                               \
	(struct bpf_insn)                                                                                    \
	{                                                                                                    \
		BPF_JMP | BPF_EXIT, 0, 0, 0, 0                                                               \
	}

filter_program filter_compile(const device_list *denied)
{
	/* mknod() stays allowed, because NVIDIA's libraries first make the files of all cards. */
	const struct bpf_insn start[] = {
		SET(ANSWER, 1),
		LOAD(KIND, access_type),
		MASK(KIND, 0xffff),
		SKIP_IF(KIND, BPF_JEQ, BPF_DEVCG_DEV_CHAR, 1),
		RETURN,
		LOAD(ACCESS, access_type),
		SKIP_IF(ACCESS, BPF_JSET, (BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE) << 16, 1),
		RETURN,
		LOAD(MAJOR, major),
		LOAD(MINOR, minor),
	};
	filter_program program = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(start); i++)
		VEC_PUSH(&program, start[i]);
	VEC_EACH(device, denied) {
		VEC_PUSH(&program, SKIP_IF(MAJOR, BPF_JNE, major(*device), 3));
		VEC_PUSH(&program, SKIP_IF(MINOR, BPF_JNE, minor(*device), 2));
		VEC_PUSH(&program, SET(ANSWER, 0));
		VEC_PUSH(&program, RETURN);
	}
	VEC_PUSH(&program, RETURN);
	return program;
}

int filter_attach(int cgroup_fd, const device_list *denied, struct err *err)
{
	filter_program program = filter_compile(denied);
	/* The kernel wants every byte that a command does not use to be zero. */
	union bpf_attr request;
	memset(&request, 0, sizeof(request));
	request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
	request.insns = (uintptr_t)program.items;
	request.insn_cnt = program.count;
	request.license = (uintptr_t) "GPL";
	AUTO(closep) int fd = syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
	int r = fd < 0 ? err_sys(err, "the kernel refuses a device filter") : 0;
	VEC_FREE(&program);
	if (r < 0)
		return r;

	memset(&request, 0, sizeof(request));
	request.target_fd = cgroup_fd;
	request.attach_bpf_fd = fd;
	request.attach_type = BPF_CGROUP_DEVICE;
	/* So that a container within the job may add a filter, but not replace this one. */
	request.attach_flags = BPF_F_ALLOW_MULTI;
	return syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof(request)) < 0
		       ? err_sys(err, "cannot attach a device filter")
		       : 0;
}
