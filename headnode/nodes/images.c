/* The names of images. Their contents are objects in a folder, which the core never reads. */
#include "headnode/config/keys.h"
#include "headnode/nodes/nodes.h"

int method_image_list(struct step *step, const struct request *request, UNUSED struct err *err)
{
	const struct cluster *cluster = step->cluster;
	AUTO(freep) char *folder = xasprintf("%s/" IMAGES_FOLDER, cluster->config->state_dir);
	return reply(
		step, request->ticket,
		js_pack("{s:o, s:o}", "folder", js_text(folder), "images", json_deep_copy(cluster->images)),
		NULL);
}

int method_image_add(struct step *step, const struct request *request, struct err *err)
{
	struct cluster *cluster = step->cluster;
	AUTO(freep) char *name = NULL;
	const char *id = js_str(request->header, "id");
	if (parse_word(js_str_or_empty(request->header, "name"), &name, err) < 0)
		return err_prefix(err, -EINVAL, "the image's name");
	if (!hash_hex_valid(id))
		return err_set(err, -EINVAL, "an image's id is a SHA-256 hash");

	json_object_set_new(cluster->images, name,
			    js_pack("{s:s, s:I, s:I}", "id", id, "bytes",
				    (json_int_t)js_int(request->header, "bytes"), "added_ms",
				    (json_int_t)step->now_ms));
	batch_put(&step->out->batch, RECORD_IMAGES, 0, json_incref(cluster->images));
	step_log(step, "image %s is now %s", name, id);
	VEC_EACH(node, &cluster->nodes)
		if ((*node)->phase == PHASE_INSTALLING)
			node_wake(step, *node);
	return reply(step, request->ticket, NULL, NULL);
}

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
