/* Which nodes a reservation can have: those that no other has then, and that jobs will have left. */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/access/internal.h"
#include "headnode/jobs/fit.h"
#include "lib/text.h"
#include "lib/units.h"

/* Enough for any two weekly patterns to meet, if they ever do. */
#define PERIODS_COMPARED 32

struct booking {
	const struct step *step;
	const struct reservation *reservation;
	VEC(const struct reservation *) rivals; /* those that are on at the same time */
	int64_t start_s;
	bool check_jobs;
};

static void booking_free(struct booking *booking)
{
	VEC_FREE(&booking->rivals);
}

static bool meet(const struct config *config, const struct reservation *a, const struct reservation *b,
		 int64_t time_s)
{
	struct period x, y;
	for (int i = 0; i < PERIODS_COMPARED && reservation_period(config, a, time_s, &x) &&
			reservation_period(config, b, time_s, &y);
	     i++) {
		time_s = MAX(x.start_s, y.start_s);
		if (time_s < MIN(x.end_s, y.end_s))
			return true;
	}
	return false;
}

static bool may_overlap(const struct reservation *reservation)
{
	return reservation_is(reservation, "MAINT") || reservation_is(reservation, "OVERLAP");
}

static int check_node(const struct booking *booking, const struct node *node, struct err *err)
{
	VEC_EACH(rival, &booking->rivals)
		if (reservation_has_node(*rival, node->id))
			return err_set(
				err, -EEXIST,
				"Requested reservation overlaps with another reservation: %s has %s then",
				(*rival)->name, node->name);
	struct jobs *jobs = jobs_of(booking->step->cluster);
	if (!booking->check_jobs || sched_node_busy_until_s(jobs->sched, node->id) <= booking->start_s)
		return 0;
	VEC_EACH(each, &jobs_on_node(jobs, node->id)->jobs) {
		const struct job *job = *each;
		if (job->state == STATE_RUNNING && sched_run_end_s(job->sched.run) > booking->start_s &&
		    !streq(job->reservation, booking->reservation->name))
			return err_set(err, -EBUSY,
				       "Requested nodes are busy: job %" PRId64
				       " may still run on %s then; start later, or add Flags=IGNORE_JOBS",
				       job->sched.id, node->name);
	}
	return 0;
}

/* Working nodes first, then those that jobs leave soonest, and GPUs and large memory last. */
static int by_suitability(const void *pa, const void *pb, void *context)
{
	const struct booking *booking = context;
	const struct sched *sched = jobs_of(booking->step->cluster)->sched;
	int64_t keys[2][5];
	for (int i = 0; i < 2; i++) {
		const struct node *node = *(struct node *const *)(i ? pb : pa);
		int64_t own[] = { !node_in_service(node),
				  MAX(sched_node_busy_until_s(sched, node->id), booking->start_s),
				  node->size.gpus, (node->size.memory_mb + 512) / 1024, node->id };
		memcpy(keys[i], own, sizeof(own));
	}
	for (size_t k = 0; k < ARRAY_SIZE(keys[0]); k++)
		if (keys[0][k] != keys[1][k])
			return keys[0][k] < keys[1][k] ? -1 : 1;
	return 0;
}

static int by_id(const void *a, const void *b)
{
	return (int)(*(struct node *const *)a)->id - (int)(*(struct node *const *)b)->id;
}

static int choose(struct booking *booking, int64_t count, node_list *nodes, struct err *err)
{
	const struct cluster *cluster = booking->step->cluster;
	const struct reservation *reservation = booking->reservation;
	const char *partition =
		reservation->partition ? reservation->partition : cluster->config->default_partition;
	struct sched_request request = { .partitions = partitions_named(cluster->config, partition),
					 .constraint = reservation->features };
	size_t suitable = 0;
	VEC_EACH(node, &cluster->nodes) {
		if (!sched_could_use(jobs_of(cluster)->sched, (*node)->id, &request, OUTLOOK_ALL_UP))
			continue;
		suitable++;
		if (check_node(booking, *node, NULL) >= 0)
			VEC_PUSH(nodes, *node);
	}
	if (!nodes->items || (int64_t)nodes->count < count)
		return err_set(err, -EBUSY,
			       "Requested nodes are busy: it needs %" PRId64
			       " nodes, partition %s has %zu%s, and %zu of them are free of jobs and "
			       "reservations then",
			       count, partition, suitable,
			       reservation->features ? " with those features" : "", nodes->count);
	qsort_r(nodes->items, nodes->count, sizeof(struct node *), by_suitability, booking);
	nodes->count = count;
	qsort(nodes->items, nodes->count, sizeof(struct node *), by_id);
	return 0;
}

/* "ALL" is every node that takes jobs, or all of the partition's. */
static int take_named(const struct booking *booking, node_list *nodes, struct err *err)
{
	const struct cluster *cluster = booking->step->cluster;
	const struct reservation *reservation = booking->reservation;
	uint64_t partitions = reservation->partition
				      ? partitions_named(cluster->config, reservation->partition)
				      : UINT64_MAX;
	if (strcasecmp(reservation->nodes, "all") == 0) {
		VEC_EACH(node, &cluster->nodes)
			if ((*node)->partitions & partitions && (*node)->class != CLASS_STORAGE)
				VEC_PUSH(nodes, *node);
	} else if (nodes_select(cluster, reservation->nodes, SELECT_GROUPS_TOO, nodes, err) < 0) {
		return err_prefix(err, -ENOENT, "Invalid node name specified");
	}
	int r = nodes->count ? 0
			     : err_set(err, -ENOENT, "Invalid node name specified: '%.60s' has no nodes",
				       reservation->nodes);
	VEC_EACH(node, nodes)
		r = r < 0 ? r : check_node(booking, *node, err);
	return r;
}

int booking_find_nodes(const struct step *step, struct reservation *reservation, int64_t count,
		       bool check_jobs, struct err *err)
{
	const struct cluster *cluster = step->cluster;
	int64_t now_s = step->now_ms / SECOND_MS;
	struct period period;
	reservation_period(cluster->config, reservation, now_s, &period);
	AUTO(booking_free)
	struct booking booking = { step, reservation, .start_s = MAX(period.start_s, now_s),
				   .check_jobs = check_jobs && !reservation_is(reservation, "IGNORE_JOBS") };
	VEC_EACH(other, &access_of(cluster)->reservations)
		if (other->number != reservation->number && !may_overlap(reservation) &&
		    !reservation_is(other, "MAINT") && meet(cluster->config, reservation, other, now_s))
			VEC_PUSH(&booking.rivals, other);

	AUTO(node_list_free) node_list nodes = { 0 };
	int r = count ? choose(&booking, count, &nodes, err) : take_named(&booking, &nodes, err);
	if (r < 0)
		return r;
	AUTO(sched_shares_free) sched_shares shares = { 0 };
	VEC_EACH(node, &nodes)
		VEC_PUSH(&shares, (struct sched_share){ .node = (*node)->id });
	free(reservation->nodes);
	reservation->nodes = shares_nodes(cluster, &shares);
	return reservation_resolve(cluster, reservation, err);
}
