/* What the processor can do, in the kernel's words, so that a feature it has switched off does not count. */
#include "hwprobe/platform/platform.h"
#include "lib/text.h"

/* What each level of the x86-64 psABI adds. The kernel calls SSE3 "pni" and LZCNT "abm". */
static const struct {
	const char *name, *needs;
} levels[] = {
	{ "x86-64-v1", "lm,cmov,cx8,fpu,fxsr,mmx,sse,sse2" },
	{ "x86-64-v2", "cx16,lahf_lm,popcnt,pni,sse4_1,sse4_2,ssse3" },
	{ "x86-64-v3", "avx,avx2,bmi1,bmi2,f16c,fma,abm,movbe,xsave" },
	{ "x86-64-v4", "avx512f,avx512bw,avx512cd,avx512dq,avx512vl" },
};

/* Those that a job or an administrator might choose a node by. */
static const char *const notable[] = {
	"sse4_2",      "avx",         "avx2",        "fma",      "avx_vnni",   "avx512f",
	"avx512_vnni", "avx512_bf16", "avx512_fp16", "amx_tile", "amx_bf16",   "amx_int8",
	"aes",         "sha_ni",      "vmx",         "svm",      "hypervisor", "asimd",
	"sve",         "sve2",        "sme",         "bf16",     "i8mm",
};

/* The first CPU's features, with commas between. x86 calls them "flags", Arm "Features", s390 "features". */
static char *feature_list(const char *cpuinfo)
{
	for (const char *line = cpuinfo; *line; line += strspn(line, "\n")) {
		size_t len = strcspn(line, "\n");
		const char *colon = memchr(line, ':', len);
		AUTO(freep) char *key = xmemdup(line, colon ? colon - line : 0);
		const char *name = text_trim(key);
		line += len;
		if (!colon || (!streq(name, "flags") && strcasecmp(name, "features") != 0))
			continue;
		char *list = xmemdup(colon + 1, line - colon - 1);
		for (char *gap = list; (gap = strpbrk(gap, " \t"));)
			*gap = ',';
		return list;
	}
	return NULL;
}

static bool has_all(const char *list, const char *needs)
{
	AUTO(freep) char *copy = xstrdup(needs);
	for (char *rest = copy, *need; (need = strsep(&rest, ","));)
		if (!text_list_has(list, need))
			return false;
	return true;
}

void cpu_read_flags(const char *cpuinfo, json_t *cpu)
{
	AUTO(freep) char *list = feature_list(cpuinfo);
	if (!list)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(levels) && has_all(list, levels[i].needs); i++)
		js_set_text(cpu, "level", levels[i].name);
	json_t *flags = json_array();
	for (size_t i = 0; i < ARRAY_SIZE(notable); i++)
		if (text_list_has(list, notable[i]))
			json_array_append_new(flags, js_text(notable[i]));
	json_object_set_new(cpu, "flags", flags);
}
