#include "headnode/api/request.h"

static int answer(struct step *step, enum msg_kind kind, struct ticket ticket, json_t *header,
		  struct buf *payload)
{
	struct msg msg = { .kind = kind, .id = ticket.id, .header = header };
	if (payload) {
		msg.payload = *payload;
		*payload = (struct buf){ 0 };
	}
	step_act(step, ACTION_SEND, ticket.peer, msg);
	return 0;
}

int reply(struct step *step, struct ticket ticket, json_t *header, struct buf *payload)
{
	return answer(step, MSG_REPLY, ticket, header, payload);
}

int reply_partly(struct step *step, struct ticket ticket, json_t *header, struct buf *payload)
{
	return answer(step, MSG_PARTIAL, ticket, header, payload);
}

void refuse(struct step *step, struct ticket ticket, int code, const char *text)
{
	step_act(step, ACTION_SEND, ticket.peer, msg_refusal(ticket.id, code, text));
}

struct fanout *fanout_new(struct ticket ticket, size_t count)
{
	return xmemdup(&(struct fanout){ ticket, count }, sizeof(struct fanout));
}

void fanout_finish(struct step *step, struct fanout *fanout, const char *node, const char *failure,
		   json_t *header, struct buf *payload)
{
	if (!header)
		header = json_object();
	js_set_text(header, "node", node);
	if (failure)
		js_set_text(header, "failure", failure);
	reply_partly(step, fanout->ticket, header, payload);
	if (fanout->remaining == 1)
		reply(step, fanout->ticket, NULL, NULL);
	fanout_abandon(fanout);
}

void fanout_abandon(struct fanout *fanout)
{
	if (--fanout->remaining == 0)
		free(fanout);
}
