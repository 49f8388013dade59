#include "lib/jobref.h"

#include <ctype.h>

#include "lib/protocol.h"
#include "lib/text.h"
#include "lib/units.h"

void job_ref_free(struct job_ref *ref)
{
	indexes_free(&ref->tasks);
}

static int parse_step(struct job_ref *ref, const char *text)
{
	ref->has_step = true;
	ref->step = STEP_BATCH;
	return strcasecmp(text, "batch") == 0 ? 0 : parse_int(text, 0, UINT32_MAX, &ref->step, NULL);
}

static int parse_tasks(struct job_ref *ref, char *text)
{
	/* As squeue prints them, with the throttle. */
	char *throttle = text[0] == '[' ? strchr(text, '%') : NULL;
	if (throttle && streq(throttle + 1 + strspn(throttle + 1, "0123456789"), "]"))
		memcpy(throttle, "]", 2);
	return streq(text, "*") ? 0 : indexes_parse(&ref->tasks, text, NULL);
}

int job_ref_parse(struct job_ref *ref, const char *text, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(text);
	char *step = copy, *tasks = strsep(&step, "."), *id = strsep(&tasks, "_");
	if (!isdigit((unsigned char)*id) || parse_int(id, 1, INT64_MAX, &ref->id, NULL) < 0 ||
	    (step && parse_step(ref, step) < 0) || (tasks && parse_tasks(ref, tasks) < 0))
		return err_set(err, -EINVAL,
			       "Invalid job id %.60s: expected a form such as 44, 44_5, 44_[1-9] or 44.0",
			       text);
	return 0;
}

char *job_ref_next(char **rest)
{
	char *word = *rest + strspn(*rest, ", \t\n"), *end = word;
	for (bool within = false; *end && (within || !strchr(", \t\n", *end)); end++)
		within = *end == '[' || (within && *end != ']');
	*rest = end + (*end != '\0');
	*end = '\0';
	return *word ? word : NULL;
}
