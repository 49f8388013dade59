/* place.h - finding room on the nodes of one partition, as they are or as they might be. */
#pragma once

#include "sched/internal.h"

/* What to assume, and what to respect. Zero is the least of both. */
struct view {
	enum outlook outlook;
	uint32_t partition;
	enum layer layer;       /* for OUTLOOK_NOW. With LAYER_FIRM, few scavengers are to be in the way */
	int64_t ended_s;        /* for OUTLOOK_PLANNED: jobs that are due by then are gone */
	size_t rank;            /* what is kept for lower ranks than this is not free, */
	int64_t due_s;          /* unless it is kept from this time or later */
	int64_t start_s, end_s; /* others' reservations in this time take their nodes away */
	uint32_t reservation;
	bool scavenger;
	bool fewest;                           /* of a range of nodes */
	const struct sched_amounts *allowance; /* the most that it may be granted; may be NULL */

	/* Results for OUTLOOK_PLANNED: what was looked at is the same from the first to before the second. */
	int64_t same_from_s, same_until_s;
};

/* A request with its defaults worked out. */
struct shape {
	const struct sched_request *request;
	struct view *view;
	uint32_t tasks; /* 0 if each node that is chosen gets a fixed number */
	uint32_t min_nodes, max_nodes, cpus_per_task;
	uint32_t wanted_nodes; /* taken where they are free */
	uint32_t loose_gpus;   /* to be spread over the nodes in any way, with one on each at least */
	int64_t work;

	/* What the last node's traits came to. Its neighbours mostly have the same. */
	const struct sched_node *matched;
	bool meets_constraint;
	uint64_t gpus_of_type;
};

/* The price of freeing a share. */
struct harm {
	uint32_t victims;
	double lost_cpu_s;
};

/* What a node has room for, and then what it is given. */
struct candidate {
	const struct sched_node *node;
	uint32_t number, room, gpu_room, tasks, gpus;
	uint32_t free_cpus;
	bool required;
	struct harm harm;
};

/* The end of the last of its periods that is in the job's way, or 0 if none is. */
static inline int64_t reservation_bars_until_s(const struct sched_reservation *reservation,
					       const struct view *view)
{
	if (reservation->id == view->reservation || (view->scavenger && reservation->lends))
		return 0;
	if (reservation->again_start_s < view->end_s && view->start_s < reservation->again_end_s)
		return reservation->again_end_s;
	return reservation->start_s < view->end_s && view->start_s < reservation->end_s ? reservation->end_s
											: 0;
}

static inline bool reservation_bars(const struct sched_reservation *reservation, const struct view *view)
{
	return reservation_bars_until_s(reservation, view) != 0;
}

/* room.c */
struct shape shape_of(const struct sched_request *request, struct view *view);
/* No grant is less. */
struct sched_amounts request_least(const struct sched_request *request);
bool node_listed(const node_numbers *list, uint32_t node);
bool node_accessible(const struct sched_node *node, const struct view *view);
struct load load_seen(const struct sched *sched, const struct sched_node *node, struct shape *shape);
struct candidate room_on(const struct sched *sched, uint32_t number, struct shape *shape);
/* Whether the job might be given the node. */
bool room_could_serve(const struct sched *sched, uint32_t number, struct shape *shape);
struct sched_share room_share(const struct sched *sched, struct shape *shape, const struct candidate *chosen);

/* place.c. The shares replace any in @ret_shares, which may be NULL. */
bool place_job(struct sched *sched, const struct sched_request *request, struct view *view,
	       sched_shares *ret_shares);

/* preempt.c */
struct harm preempt_harm(const struct sched *sched, struct shape *shape, struct candidate candidate);

/* headroom.c */
bool amounts_within(const struct sched_amounts *wanted, const struct sched_amounts *allowance);
/* What the limits leave, by the layer, rank and due time of @view; with another outlook than now, all. */
struct sched_amounts headroom_of(const struct sched *sched, const meters *limits, const struct view *view);
/* What is still too much with @wanted added to a layer; false if nothing is. */
bool meter_excess(const struct meter *meter, enum layer layer, const struct sched_amounts *wanted,
		  struct sched_amounts *ret_excess);
/* One that no end of a job will lift goes before others. With @lasting, there are no others. */
struct sched_obstacle obstacle_to(const meters *limits, const struct sched_amounts *wanted, bool lasting);
/* When enough jobs are due to have ended, or SCHED_NEVER. */
int64_t meter_allows_s(struct sched *sched, const struct meter *meter, const struct sched_amounts *wanted);
void meter_keep(struct sched *sched, const struct meter *meter, const struct sched_amounts *wanted,
		size_t rank, int64_t from_s);
