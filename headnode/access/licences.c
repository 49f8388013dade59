/* Counted licences. Drover only counts them: it asks no licence server. */
#include <inttypes.h>

#include "headnode/access/internal.h"
#include "lib/text.h"
#include "lib/units.h"

#define INVALID "Invalid license specification"

uint32_t licence_number(struct access *access, const char *name)
{
	VEC_EACH(known, &access->licence_names)
		if (strcasecmp(*known, name) == 0)
			return known - access->licence_names.items;
	VEC_PUSH(&access->licence_names, xstrdup(name));
	return access->licence_names.count - 1;
}

void licences_configure(const struct cluster *cluster)
{
	struct access *access = access_of(cluster);
	VEC_EACH(licence, &cluster->config->licences)
		licence_number(access, licence->name);
	for (size_t i = 0; i < access->licence_names.count; i++) {
		const struct licence *licence =
			config_find_licence(cluster->config, access->licence_names.items[i]);
		sched_set_licence(jobs_of(cluster)->sched, i, licence ? licence->count : 0);
	}
}

static int refuse_name(const struct config *config, const char *name, struct err *err)
{
	AUTO(buf_free) struct buf known = { 0 };
	VEC_EACH(licence, &config->licences)
		buf_printf(&known, "%s%s", known.len ? ", " : "", licence->name);
	return err_set(err, -ENOENT, INVALID ": there is no licence '%.60s'; this cluster counts %s", name,
		       known.len ? known.data : "none");
}

/* @counts goes by the configuration's order. */
static int add_item(const struct config *config, char *item, int64_t *counts, struct err *err)
{
	const char *name = text_trim(strsep(&item, ":*="));
	const struct licence *licence = config_find_licence(config, name);
	int64_t count = 1;
	if (!licence)
		return refuse_name(config, name, err);
	if (item && parse_int(text_trim(item), 0, INT32_MAX, &count, err) < 0)
		return err_prefix(err, -EINVAL, INVALID ": the count of %s", licence->name);
	count = counts[licence - config->licences.items] += count;
	if (count > licence->count)
		return err_set(err, -ERANGE,
			       INVALID ": it asks for %" PRId64 " of %s, and the cluster has %u", count,
			       licence->name, licence->count);
	return 0;
}

int licences_admit(const struct config *config, struct job *job, struct err *err)
{
	if (!job->licences)
		return 0;
	AUTO(freep) int64_t *counts = xcalloc(config->licences.count + 1, sizeof(*counts));
	AUTO(freep) char *copy = xstrdup(job->licences);
	for (char *rest = copy, *item; (item = strsep(&rest, ",;"));) {
		int r = *text_trim(item) ? add_item(config, item, counts, err) : 0;
		if (r < 0)
			return r;
	}
	AUTO(buf_free) struct buf text = { 0 };
	for (size_t i = 0; i < config->licences.count; i++)
		if (counts[i])
			buf_printf(&text, "%s%s:%" PRId64, text.len ? "," : "",
				   config->licences.items[i].name, counts[i]);
	str_replace(&job->licences, text.data);
	return 0;
}

static int by_number(const void *a, const void *b)
{
	uint32_t x = ((const struct sched_licence *)a)->number, y = ((const struct sched_licence *)b)->number;
	return (x > y) - (x < y);
}

void licences_attach(struct access *access, struct job *job)
{
	sched_licences *list = &job->sched.licences;
	VEC_FREE(list);
	AUTO(freep) char *copy = job->licences ? xstrdup(job->licences) : NULL;
	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		uint32_t number = licence_number(access, strsep(&item, ":"));
		VEC_PUSH(list, (struct sched_licence){ number, item ? strtoul(item, NULL, 10) : 1 });
	}
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(*list->items), by_number);
}
