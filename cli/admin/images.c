/* The command packs an image itself, so the head node's loop never waits for a disk. */
#include "cli/admin/admin.h"
#include "image/image.h"
#include "lib/text.h"
#include "lib/units.h"

static enum image_owners owners(const struct invocation *in)
{
	return in->options[OPT_ROOT_OWNED] ? IMAGE_OWNED_BY_ROOT : IMAGE_OWNED_AS_FOUND;
}

int verb_image_pack(const struct invocation *in, struct err *err)
{
	char id[HASH_HEX_SIZE];
	int r = image_build(in->operands[0], in->operands[1], owners(in), id, err);
	if (r >= 0)
		puts(id);
	return r;
}

int verb_image_import(const struct invocation *in, struct err *err)
{
	const char *name = in->operands[0], *tree = in->operands[1], *kernel = NULL, *initrd = NULL;
	AUTO(msg_free) struct msg list = { 0 };
	int r = client_ask("image.list", NULL, &list, err);
	if (r < 0)
		return r;

	AUTO(freep) char *folder = xstrdup(js_str_or_empty(list.header, "folder"));
	AUTO(image_freep) struct image *image = NULL;
	char id[HASH_HEX_SIZE];
	r = image_build(tree, folder, owners(in), id, err);
	r = r < 0 ? r : image_open(&(struct image_source){ image_folder_read, folder }, id, &image, err);
	if (r < 0)
		return r;
	if (image_find_kernel(image, &kernel, &initrd, err) < 0)
		return err_prefix(err, -ENOENT, "no node could boot %s", tree);

	int64_t bytes = (int64_t)image_disk_bytes(image);
	r = client_ask(
		"image.add",
		js_pack("{s:o, s:s, s:I}", "name", js_text(name), "id", id, "bytes", (json_int_t)bytes), NULL,
		err);
	if (r >= 0)
		printf("%s: %zu files, %s, id %.12s\n", name, image_entry_count(image), format_size(bytes).s,
		       id);
	return r;
}

int verb_image_list(const struct invocation *in, struct err *err)
{
	AUTO(msg_free) struct msg reply = { 0 };
	int r = client_ask("image.list", NULL, &reply, err);
	if (r < 0)
		return r;
	AUTO_JSON *list = json_array();
	AUTO_JSON *rows = js_pack("[[ssss]]", "IMAGE", "SIZE", "IMPORTED", "ID");
	const char *name;
	json_t *image;
	json_object_foreach(json_object_get(reply.header, "images"), name, image) {
		js_set_text(image, "name", name);
		json_array_append(list, image);
		json_array_append_new(rows,
				      js_pack("[ssss?]", name, format_size(js_int(image, "bytes")).s,
					      format_time(js_int(image, "added_ms")).s, js_str(image, "id")));
	}
	if (in->options[OPT_JSON])
		print_json(list);
	else
		print_table(rows);
	return 0;
}
