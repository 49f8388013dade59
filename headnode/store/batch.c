#include "headnode/store/batch.h"

void batch_free(struct batch *batch)
{
	VEC_EACH(change, &batch->changes) {
		if (change->type == CHANGE_PUT_JOB)
			free(change->keys.name);
		buf_free(&change->body);
	}
	VEC_FREE(&batch->changes);
}

struct change *batch_add(struct batch *batch, enum change_type type, int64_t number, struct span body)
{
	struct change change = { .type = type, .number = number };
	if (body.len)
		buf_add(&change.body, body.data, body.len);
	VEC_PUSH(&batch->changes, change);
	return &batch->changes.items[batch->changes.count - 1];
}

void batch_put(struct batch *batch, enum record_kind kind, int64_t number, json_t *body)
{
	struct change *change = batch_add(batch, CHANGE_PUT, number, (struct span){ 0 });
	change->kind = kind;
	js_dump(body, &change->body);
	json_decref(body);
}
