#include "lib/rlimits.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "lib/text.h"

static const char *const limit_names[] = {
	[RLIMIT_AS] = "AS",         [RLIMIT_CORE] = "CORE",   [RLIMIT_CPU] = "CPU",
	[RLIMIT_DATA] = "DATA",     [RLIMIT_FSIZE] = "FSIZE", [RLIMIT_MEMLOCK] = "MEMLOCK",
	[RLIMIT_NOFILE] = "NOFILE", [RLIMIT_NPROC] = "NPROC", [RLIMIT_RSS] = "RSS",
	[RLIMIT_STACK] = "STACK",
};

int rlimits_check(const char *names, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(names);
	for (char *rest = copy, *name; (name = strsep(&rest, ","));)
		if (text_index(limit_names, ARRAY_SIZE(limit_names), name) < 0 &&
		    !text_list_has_any_case("ALL,NONE", name))
			return err_set(
				err, -EINVAL,
				"'%s' is none of ALL, NONE, AS, CORE, CPU, DATA, FSIZE, MEMLOCK, NOFILE, "
				"NPROC, RSS and STACK",
				name);
	return 0;
}

json_t *rlimits_get(const char *names)
{
	json_t *limits = json_object();
	bool all = text_list_has_any_case(names, "ALL");
	for (size_t i = 0; i < ARRAY_SIZE(limit_names); i++) {
		struct rlimit limit;
		/* A login's small MEMLOCK would break InfiniBand, so it goes only where it is named. */
		if (limit_names[i] &&
		    ((all && i != RLIMIT_MEMLOCK) || text_list_has_any_case(names, limit_names[i])) &&
		    getrlimit(i, &limit) == 0)
			js_set_int(limits, limit_names[i],
				   limit.rlim_cur > INT64_MAX ? -1 : (int64_t)limit.rlim_cur);
	}
	return limits;
}

void rlimits_apply(const json_t *limits)
{
	for (size_t i = 0; i < ARRAY_SIZE(limit_names); i++) {
		const json_t *wanted = limit_names[i] ? json_object_get(limits, limit_names[i]) : NULL;
		struct rlimit limit;
		if (!json_is_integer(wanted) || getrlimit(i, &limit) < 0)
			continue;
		rlim_t allowed = MIN((rlim_t)json_integer_value(wanted), limit.rlim_max);
		if (allowed != limit.rlim_cur)
			setrlimit(i, &(struct rlimit){ allowed, limit.rlim_max });
	}
}
