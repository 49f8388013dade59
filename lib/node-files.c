#include "lib/node-files.h"

#include "lib/text.h"

#define PATH_LENGTH_MAX 255

void node_file_add(struct buf *payload, const struct node_file *file)
{
	buf_add_field(payload, file->path);
	buf_add_field(payload, file->owner);
	buf_add_u32(payload, file->mode);
	buf_add_u32(payload, file->content.len);
	buf_add(payload, file->content.data, file->content.len);
}

bool node_file_next(struct span *rest, struct node_file *ret)
{
	struct span s = *rest;
	ret->path = span_next_field(&s);
	ret->owner = span_next_field(&s);
	if (!ret->path || !ret->owner || s.len < 8 || get_u32(s.data + 4) > s.len - 8)
		return false;
	ret->mode = get_u32(s.data);
	ret->content = (struct span){ s.data + 8, get_u32(s.data + 4) };
	*rest = (struct span){ ret->content.data + ret->content.len, s.len - 8 - ret->content.len };
	return true;
}

int node_path_parse(const char *text, char **ret_path, struct err *err)
{
	AUTO(freep) char *copy = text_printable(text, strlen(text));
	AUTO(buf_free) struct buf path = { 0 };
	bool good = text[0] == '/' && streq(copy, text);
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		good &= !streq(name, "..");
		if (*name && !streq(name, "."))
			buf_printf(&path, "/%s", name);
	}
	if (!good || !path.len || path.len > PATH_LENGTH_MAX)
		return err_set(err, -EINVAL,
			       "expected a whole path such as /etc/motd, without '..' and of at most %d "
			       "bytes, not '%.100s'",
			       PATH_LENGTH_MAX, text);
	*ret_path = buf_take(&path);
	return 0;
}
