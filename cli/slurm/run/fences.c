/* Gathers the nodes' shares of MPI's start-up data, and hands the whole to each. It never looks inside. */
#include "cli/slurm/run/session.h"

static bool has_arrived(const struct fence *fence, uint32_t node)
{
	VEC_EACH(arrived, &fence->nodes)
		if (*arrived == node)
			return true;
	return false;
}

/* A node that is ahead of the others opens another fence with the same tag. */
static struct fence *fence_for(struct session *s, uint32_t node, const struct record *record)
{
	VEC_EACH(fence, &s->fences)
		if (fence->type == record->type &&
		    memcmp(fence->data.data, record->data.data, FENCE_TAG_BYTES) == 0 &&
		    !has_arrived(fence, node))
			return fence;
	struct fence fresh = { .type = record->type };
	buf_add(&fresh.data, record->data.data, FENCE_TAG_BYTES);
	VEC_PUSH(&s->fences, fresh);
	return &s->fences.items[s->fences.count - 1];
}

static void fence_free(struct fence *fence)
{
	buf_free(&fence->data);
	VEC_FREE(&fence->nodes);
}

void fences_take(struct session *s, uint32_t node, const struct record *record)
{
	if (record->data.len < FENCE_TAG_BYTES)
		return;
	struct fence *fence = fence_for(s, node, record);
	buf_add(&fence->data, record->data.data + FENCE_TAG_BYTES, record->data.len - FENCE_TAG_BYTES);
	VEC_PUSH(&fence->nodes, node);
	if (fence->nodes.count < record->number)
		return;
	VEC_EACH(arrived, &fence->nodes)
		session_send(s, *arrived, fence->type, 0, buf_span(&fence->data));
	fence_free(fence);
	VEC_REMOVE(&s->fences, fence);
}

void fences_free(struct session *s)
{
	VEC_EACH(fence, &s->fences)
		fence_free(fence);
	VEC_FREE(&s->fences);
}
