/* Nodes' reads of images, whose objects are in a folder that the core never opens. */
#include "headnode/nodes/nodes.h"

int method_pack_read(struct step *step, const struct request *request, struct err *err)
{
	if (request->node->phase == PHASE_DISCOVERED)
		return err_set(err, -EPERM, "%s has not been admitted", request->node->name);
	struct msg msg = { .kind = MSG_REPLY,
			   .id = request->ticket.id,
			   .header = json_incref(request->header) };
	step_act(step, ACTION_READ_PACK, request->ticket.peer, msg);
	return 0;
}
