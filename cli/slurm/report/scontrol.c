#include "cli/slurm/options.h"
#include "lib/hostlist.h"
#include "lib/text.h"
#include "lib/units.h"

#define USAGE "scontrol ping | hold JOB... | release JOB... | show hostnames [NODES] | show hostlist NODES"

static int ping(void)
{
	AUTO(msg_free) struct msg reply = { 0 };
	struct err err;
	if (client_call((struct call){ msg_call(MSG_REQUEST, "cluster.ping", NULL), .patience = NO_WAITING },
			&reply, &err) < 0) {
		puts("Slurmctld(primary) is DOWN");
		return complain(1, "%s", err.text);
	}
	printf("Slurmctld(primary) at %s is UP\n", js_str_or_empty(reply.header, "address"));
	return 0;
}

static int hold(char **lists, bool release)
{
	int status = 0;
	for (; *lists; lists++)
		for (char *rest = *lists, *item; (item = strsep(&rest, ","));) {
			int64_t job = 0;
			struct err err;
			if (parse_int(item, 1, INT64_MAX, &job, NULL) < 0)
				status = complain(1, "Invalid job id: %s", item);
			else if (client_ask("job.hold",
					    js_pack("{s:I, s:b}", "job", (json_int_t)job, "release", release),
					    NULL, &err) < 0)
				status = complain(1, "%s", err.text);
		}
	return status;
}

static int show_hosts(const char *text, bool expanded)
{
	AUTO(hostlist_free) struct hostlist list = { 0 };
	struct err err;
	if (hostlist_parse(&list, text ? text : "", &err) < 0)
		return complain(1, "%s", err.text);
	if (expanded) {
		VEC_EACH(name, &list.names)
			puts(*name);
		return 0;
	}
	AUTO(freep) char *joined = hostlist_format(&list);
	puts(joined);
	return 0;
}

int scontrol_main(int argc, char **argv)
{
	struct err err;
	int first = options_parse(&(struct option_set){ USAGE, .rows = &(struct option_row){ 0 } }, argc,
				  argv, NULL, &err);
	if (first < 0)
		return complain(1, "%s", err.text);
	char **words = argv + first;
	int count = argc - first;
	if (count == 1 && streq(words[0], "ping"))
		return ping();
	if (count > 1 && (streq(words[0], "hold") || streq(words[0], "release")))
		return hold(words + 1, streq(words[0], "release"));
	if ((count == 2 || count == 3) && streq(words[0], "show") &&
	    (streq(words[1], "hostnames") || streq(words[1], "hostname")))
		return show_hosts(words[2] ? words[2] : getenv("SLURM_JOB_NODELIST"), true);
	if (count == 3 && streq(words[0], "show") && streq(words[1], "hostlist"))
		return show_hosts(words[2], false);
	return complain(1, "this version supports only: " USAGE);
}
