/* Reservations as time passes. Only the first period of one that repeats is stored; the rest follow from it.
 */
#include <sys/param.h>

#include "headnode/access/internal.h"
#include "lib/text.h"
#include "lib/units.h"

#define DAY_S ((int64_t)24 * 3600)
#define THURSDAY 3 /* the first day of 1970, with Monday as 0 */

#define AT(key, member) FIELD_AS(key, struct reservation, member)
const struct field reservation_fields[] = {
	AT("name", name),
	AT("request", request_id),
	AT("comment", comment),
	AT("nodes", nodes),
	AT("partition", partition),
	AT("features", features),
	AT("start_s", first.start_s),
	AT("end_s", first.end_s),
	AT("users", audience.users),
	AT("groups", audience.groups),
	AT("uids", audience.uids),
	AT("gids", audience.gids),
	AT("accounts", audience.accounts),
	AT("flags", flags),
	{ 0 },
};

void reservation_free(struct reservation *reservation)
{
	fields_free(reservation_fields, reservation);
	VEC_FREE(&reservation->node_ids);
}

struct reservation *reservation_named(const struct access *access, const char *name)
{
	for (size_t i = 0; name && i < access->reservations.count; i++)
		if (strcasecmp(access->reservations.items[i].name, name) == 0)
			return &access->reservations.items[i];
	return NULL;
}

bool reservation_is(const struct reservation *reservation, const char *flag)
{
	return reservation->flags && text_list_has(reservation->flags, flag);
}

int reservation_resolve(const struct cluster *cluster, struct reservation *reservation, struct err *err)
{
	AUTO(node_list_free) node_list nodes = { 0 };
	int r = nodes_select(cluster, reservation->nodes, SELECT_GROUPS_TOO, &nodes, err);
	VEC_FREE(&reservation->node_ids);
	VEC_EACH(node, &nodes)
		VEC_PUSH(&reservation->node_ids, (*node)->id);
	return r;
}

static int by_id(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

bool reservation_has_node(const struct reservation *reservation, uint32_t node_id)
{
	const node_numbers *ids = &reservation->node_ids;
	return ids->count && bsearch(&node_id, ids->items, ids->count, sizeof(node_id), by_id);
}

int access_load(struct cluster *cluster, int64_t number, const json_t *body, struct err *err)
{
	struct access *access = access_of(cluster);
	VEC_PUSH(&access->reservations, (struct reservation){ .number = number });
	struct reservation *reservation = &access->reservations.items[access->reservations.count - 1];
	access->last_reservation = number;
	int r = fields_read(reservation_fields, body, reservation, err);
	if (r >= 0 && (!reservation->name || !reservation->nodes))
		return err_set(err, -EBADMSG, "it lacks its name or its nodes");
	return r < 0 ? r : reservation_resolve(cluster, reservation, err);
}

static bool on_weekend(const zone_changes *zone, int64_t time_s)
{
	int64_t offset_s = 0;
	VEC_EACH(change, zone)
		offset_s = change == zone->items || change->from_s <= time_s ? change->offset_s : offset_s;
	return ((time_s + offset_s) / DAY_S + THURSDAY) % 7 >= 5;
}

bool reservation_period(const struct config *config, const struct reservation *reservation, int64_t time_s,
			struct period *ret_period)
{
	struct period first = reservation->first;
	bool weekdays = reservation_is(reservation, "WEEKDAY"),
	     weekends = reservation_is(reservation, "WEEKEND");
	int every = reservation_is(reservation, "WEEKLY")
			    ? 7
			    : weekdays || weekends || reservation_is(reservation, "DAILY");
	*ret_period = first;
	if (!every)
		return first.end_s > time_s;
	for (int days = (int)(MAX((time_s - first.end_s) / DAY_S - 1, 0) / every * every);; days += every) {
		if (days)
			*ret_period = (struct period){ zone_add_days(&config->zone, first.start_s, days),
						       zone_add_days(&config->zone, first.end_s, days) };
		bool weekend = on_weekend(&config->zone, ret_period->start_s);
		if (ret_period->end_s > MAX(time_s, ret_period->start_s) && !(weekend ? weekdays : weekends))
			return true;
	}
}

void reservation_announce(struct step *step, struct reservation *reservation)
{
	int64_t now_s = step->now_ms / SECOND_MS;
	reservation_period(step->cluster->config, reservation, now_s, &reservation->current);
	reservation->active = reservation->current.start_s <= now_s;
	struct period again;
	if (!reservation_period(step->cluster->config, reservation, reservation->current.end_s, &again))
		again = (struct period){ 0 };
	sched_set_reservation(jobs_of(step->cluster)->sched,
			      &(struct sched_reservation){ .id = reservation_id(reservation),
							   .start_s = reservation->current.start_s,
							   .end_s = reservation->current.end_s,
							   .again_start_s = again.start_s,
							   .again_end_s = again.end_s,
							   .nodes = reservation->node_ids,
							   .lends = reservation_is(reservation, "LEND") });
}

void reservation_remove(struct step *step, struct reservation *reservation)
{
	sched_drop_reservation(jobs_of(step->cluster)->sched, reservation_id(reservation));
	batch_add(&step->out->batch, CHANGE_DELETE, reservation->number, (struct span){ 0 })->kind =
		RECORD_RESERVATION;
	reservation_free(reservation);
	VEC_REMOVE(&access_of(step->cluster)->reservations, reservation);
}

void access_tick(struct step *step)
{
	struct access *access = access_of(step->cluster);
	int64_t now_s = step->now_ms / SECOND_MS;
	for (size_t i = access->reservations.count; i-- > 0;) {
		struct reservation *reservation = &access->reservations.items[i];
		struct period next;
		reservation->active = reservation->current.start_s <= now_s;
		if (reservation->current.end_s > now_s)
			continue;
		if (reservation_period(step->cluster->config, reservation, now_s, &next)) {
			reservation_announce(step, reservation);
			continue;
		}
		step_log(step, "the reservation %s has ended", reservation->name);
		AUTO(freep) char *name = xstrdup(reservation->name);
		reservation_remove(step, reservation);
		reservation_requeue_jobs(step, name);
	}
}

void reservation_requeue_jobs(struct step *step, const char *name)
{
	VEC_EACH(job, &jobs_of(step->cluster)->all)
		if ((*job)->state == STATE_PENDING && (*job)->reservation &&
		    strcasecmp((*job)->reservation, name) == 0)
			job_queue(step, *job);
}

int reservations_admit(const struct cluster *cluster, struct job *job, struct err *err)
{
	const struct reservation *reservation = reservation_named(access_of(cluster), job->reservation);
	if (!job->reservation)
		return 0;
	if (!reservation)
		return err_set(err, -ENOENT,
			       "Requested reservation is invalid: there is no '%.60s'; 'sinfo -T' lists them",
			       job->reservation);
	str_replace(&job->reservation, reservation->name);
	if (audience_has_any(cluster, &reservation->audience, job))
		return 0;
	AUTO(buf_free) struct buf people = { 0 };
	audience_describe(&reservation->audience, &people);
	return err_set(err, -EACCES, "Access denied to requested reservation: %s is for %s",
		       reservation->name, buf_str(&people));
}

const char *access_reserved_word(const struct job *job)
{
	return sched_reservation_in_way(&job->sched) & 1 ? "ReqNodeNotAvail, Reserved for maintenance"
							 : "ReqNodeNotAvail, May be reserved for other job";
}

const char *access_node_word(const struct cluster *cluster, uint32_t node_id)
{
	const char *word = NULL;
	VEC_EACH(reservation, &access_of(cluster)->reservations)
		if (reservation->active && reservation_has_node(reservation, node_id))
			word = reservation_is(reservation, "MAINT") ? "maint" : word ? word : "reserved";
	return word;
}

bool access_reserves(const struct cluster *cluster, uint32_t node_id, int64_t time_s)
{
	VEC_EACH(reservation, &access_of(cluster)->reservations)
		if (reservation->current.start_s <= time_s && reservation_has_node(reservation, node_id))
			return true;
	return false;
}
