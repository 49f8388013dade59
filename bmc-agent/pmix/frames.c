#include "bmc-agent/pmix/frames.h"

#define HEAD_BYTES 12

void frame_put(struct buf *out, enum record_type type, uint32_t number, struct span data)
{
	buf_add_u32(out, type);
	buf_add_u32(out, number);
	buf_add_u32(out, data.len);
	buf_add(out, data.data, data.len);
}

size_t frame_peek(const struct buf *in, struct record *ret)
{
	if (in->len < HEAD_BYTES || in->len - HEAD_BYTES < get_u32(in->data + 8))
		return 0;
	*ret = (struct record){ get_u32(in->data),
				get_u32(in->data + 4),
				{ in->data + HEAD_BYTES, get_u32(in->data + 8) } };
	return HEAD_BYTES + ret->data.len;
}
