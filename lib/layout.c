#include "lib/layout.h"

#include <sys/param.h>

void layout_free(struct layout *layout)
{
	VEC_EACH(node, &layout->nodes)
		free(node->name);
	VEC_FREE(&layout->nodes);
	free(layout->node_of);
	*layout = (struct layout){ 0 };
}

bool layout_add(struct layout *layout, const char *name, int64_t tasks)
{
	if (tasks < 1 || tasks > LAYOUT_TASKS_MAX - layout->task_count)
		return false;
	VEC_PUSH(&layout->nodes, (struct layout_node){ xstrdup(name), tasks });
	layout->task_count += tasks;
	return true;
}

void layout_deal(struct layout *layout, uint32_t plane)
{
	layout->plane = plane;
	layout->node_of = xrealloc(layout->node_of, (layout->task_count + 1) * sizeof(uint32_t));
	uint64_t each = plane ? plane : layout->task_count;
	uint32_t next = 0;
	for (uint64_t dealt = 0; next < layout->task_count; dealt += each)
		for (size_t node = 0; node < layout->nodes.count; node++)
			for (uint64_t i = dealt; i < MIN(dealt + each, layout->nodes.items[node].tasks); i++)
				layout->node_of[next++] = node;
}

void layout_encode(const struct layout *layout, struct buf *out)
{
	buf_add_u32(out, layout->plane);
	VEC_EACH(node, &layout->nodes) {
		buf_add_u32(out, node->tasks);
		buf_add_field(out, node->name);
	}
}

static bool next_u32(struct span *rest, uint32_t *ret)
{
	if (rest->len < sizeof(*ret))
		return false;
	*ret = get_u32(rest->data);
	*rest = (struct span){ rest->data + sizeof(*ret), rest->len - sizeof(*ret) };
	return true;
}

bool layout_decode(struct layout *layout, struct span data)
{
	uint32_t plane, tasks;
	if (!next_u32(&data, &plane))
		return false;
	do {
		const char *name = next_u32(&data, &tasks) ? span_next_field(&data) : NULL;
		if (!name || !layout_add(layout, name, tasks))
			return false;
	} while (data.len);
	layout_deal(layout, plane);
	return true;
}

void layout_list_tasks(const struct layout *layout, uint32_t node, struct buf *out)
{
	size_t start = out->len;
	for (uint32_t task = 0; task < layout->task_count; task++)
		if (layout->node_of[task] == node)
			buf_printf(out, "%s%u", out->len > start ? "," : "", task);
}
