/* The rules as sinfo and scontrol show them. */
#include <sys/param.h>

#include "headnode/access/internal.h"
#include "headnode/hardware/hardware.h"
#include "lib/hostlist.h"
#include "lib/text.h"
#include "lib/units.h"

#define AT(key, member) FIELD_AS(key, struct partition, member)
static const struct field partition_fields[] = {
	AT("name", name),
	AT("max_time_s", max_time_s),
	AT("default_time_s", default_time_s),
	AT("max_nodes", max_nodes),
	AT("default_memory_per_cpu_bytes", default_memory_per_cpu_bytes),
	AT("max_memory_per_cpu_bytes", max_memory_per_cpu_bytes),
	AT("jobs_per_user", jobs_per_user),
	AT("cpus_per_user", cpus_per_user),
	AT("gpus_per_user", gpus_per_user),
	AT("nodes_per_user", nodes_per_user),
	AT("memory_per_user_bytes", memory_per_user_bytes),
	AT("users", allowed.users),
	AT("groups", allowed.groups),
	AT("accounts", allowed.accounts),
	AT("qos", allowed_qos),
	AT("scavenger", scavenger),
	AT("end_within_window", end_within_window),
	{ 0 },
};

static const struct field window_fields[] = {
	FIELD(struct window, name),
	FIELD_AS("hours", struct window, hours_text),
	FIELD_AS("users", struct window, audience.users),
	FIELD_AS("groups", struct window, audience.groups),
	FIELD_AS("accounts", struct window, audience.accounts),
	{ 0 },
};

json_t *access_describe_partition(const struct config *config, const struct partition *partition)
{
	json_t *item = fields_write(partition_fields, partition), *windows = json_array();
	js_set_bool(item, "default", strcasecmp(partition->name, config->default_partition) == 0);
	VEC_EACH(window, &config->windows)
		if (window->partitions >> (partition - config->partitions.items) & 1)
			json_array_append_new(windows, fields_write(window_fields, window));
	json_object_set_new(item, "windows", windows);
	return item;
}

static json_t *describe_reservation(const struct cluster *cluster, const struct reservation *reservation)
{
	json_t *item = fields_write(reservation_fields, reservation);
	int64_t cpus = 0, cores = 0;
	VEC_EACH(id, &reservation->node_ids) {
		const struct node *node = node_by_id(cluster, *id);
		cpus += node->size.cpus;
		cores += node->facts.numbers[FACT_CORES] > 0 ? node->facts.numbers[FACT_CORES]
							     : node->size.cpus;
	}
	json_object_del(item, "request");
	js_set_int(item, "start_s", reservation->current.start_s);
	js_set_int(item, "end_s", reservation->current.end_s);
	js_set_int(item, "node_count", (int64_t)reservation->node_ids.count);
	js_set_int(item, "cpus", cpus);
	js_set_int(item, "cores", cores);
	js_set_bool(item, "active", reservation->active);
	return item;
}

static json_t *list_reservations(const struct cluster *cluster)
{
	json_t *list = json_array();
	VEC_EACH(reservation, &access_of(cluster)->reservations)
		json_array_append_new(list, describe_reservation(cluster, reservation));
	return list;
}

static json_t *list_licences(const struct cluster *cluster)
{
	json_t *list = json_array();
	VEC_EACH(licence, &cluster->config->licences) {
		uint32_t used = sched_licences_used(jobs_of(cluster)->sched,
						    licence_number(access_of(cluster), licence->name));
		json_array_append_new(list, js_pack("{s:s, s:I, s:I}", "name", licence->name, "total",
						    (json_int_t)licence->count, "used", (json_int_t)used));
	}
	return list;
}

static json_t *list_switches(const struct cluster *cluster)
{
	AUTO_JSON *members = json_object();
	VEC_EACH(node, &cluster->nodes) {
		const char *name = node_switch(cluster->config, *node);
		if (name && !json_object_get(members, name))
			json_object_set_new(members, name, json_array());
		if (name)
			json_array_append_new(json_object_get(members, name), json_string((*node)->name));
	}
	json_t *list = json_array(), *names;
	const char *name;
	json_object_foreach(members, name, names) {
		AUTO(hostlist_free) struct hostlist hosts = { 0 };
		for (size_t i = 0; i < json_array_size(names); i++)
			hostlist_add(&hosts, json_string_value(json_array_get(names, i)));
		hostlist_sort(&hosts);
		AUTO(freep) char *nodes = hostlist_format(&hosts);
		json_array_append_new(list, js_pack("{s:s, s:s}", "name", name, "nodes", nodes));
	}
	return list;
}

/* The list is the payload, because a header is small. */
int method_access_list(struct step *step, const struct request *request, struct err *err)
{
	const char *what = js_str(request->header, "what");
	AUTO_JSON *list = streq(what, "reservations") ? list_reservations(step->cluster)
			  : streq(what, "licences")   ? list_licences(step->cluster)
			  : streq(what, "switches")   ? list_switches(step->cluster)
						      : NULL;
	if (!list)
		return err_set(err, -EINVAL, "expected 'what' to be reservations, licences or switches");
	struct buf text = { 0 };
	js_dump(list, &text);
	return reply(step, request->ticket, NULL, &text);
}
