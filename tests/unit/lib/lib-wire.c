/* Frames, and payloads with parts. */
#include "lib/protocol.h"
#include "tests/unit/literal.h"

static const char sample[] = "DR\1\1\0\0\1\2\0\0\0\16\0\0\0\3{\"method\":\"m\"}a\0b";
#define SAMPLE_BYTES (sizeof(sample) - 1)

static struct err err;

/* Decodes an exact copy, so that a read past its end is caught. */
static int decode_changed(size_t len, size_t at, char byte)
{
	AUTO(freep) char *frame = xrealloc(NULL, len);
	AUTO(msg_free) struct msg msg = { 0 };
	memcpy(frame, sample, len);
	if (at < len)
		frame[at] = byte;
	return msg_decode((struct span){ frame, len }, &msg, &err);
}

static int read_span(void *source, void *data, size_t len)
{
	struct span *rest = source;
	if (len > rest->len)
		return -ENODATA;
	memcpy(data, rest->data, len);
	*rest = (struct span){ rest->data + len, rest->len - len };
	return 0;
}

TEST(a_frame_has_these_bytes_and_reads_back)
{
	AUTO(msg_free) struct msg sent = msg_call(MSG_REQUEST, "m", NULL), got = { 0 };
	AUTO(buf_free) struct buf frame = { 0 };
	sent.id = 258;
	buf_add(&sent.payload, "a\0b", 3);
	msg_encode(&sent, &frame);
	assert_int_equal(frame.len, SAMPLE_BYTES);
	assert_memory_equal(frame.data, sample, SAMPLE_BYTES);
	assert_int_equal(msg_read(read_span, &(struct span){ sample, SAMPLE_BYTES }, &got, &err), 0);
	assert_true(got.kind == MSG_REQUEST && got.id == 258 && got.payload.len == 3);
	assert_json(got.header, "{'method': 'm'}");
	assert_memory_equal(got.payload.data, "a\0b", 3);
}

TEST(a_frame_cut_anywhere_is_refused)
{
	for (size_t len = 0; len < SAMPLE_BYTES; len++) {
		assert_int_equal(decode_changed(len, len, 0), -EPROTO);
		assert_int_equal(msg_read(read_span, &(struct span){ sample, len }, &(struct msg){ 0 }, &err),
				 -ECONNRESET);
	}
}

TEST(a_strange_newer_or_oversized_frame_is_refused_from_its_prefix)
{
	assert_int_equal(frame_length("GET / HTTP/1.1\r\n", 0, &err), -EPROTO);
	assert_int_equal(decode_changed(SAMPLE_BYTES, 2, 2), -EPROTONOSUPPORT);
	assert_contains(err.text, "version 2, but this program knows only 1");
	assert_int_equal(decode_changed(SAMPLE_BYTES, 3, 0), -EPROTO);
	assert_int_equal(decode_changed(SAMPLE_BYTES, 3, 5), -EPROTO);
	assert_int_equal(decode_changed(SAMPLE_BYTES, 9, 16), -EMSGSIZE);
	assert_int_equal(decode_changed(SAMPLE_BYTES, 12, 1), -EMSGSIZE);
	assert_int_equal(frame_length(sample, 2, &err), -EMSGSIZE);
	assert_int_equal(frame_length(sample, 3, &err), SAMPLE_BYTES);
}

TEST(a_header_is_one_object_with_each_key_once_and_no_nul)
{
	static const char *const bad[] = {
		"", "[]", "{}{}", "{\"a\":1,\"a\":2}", "{\"a\":\"\\u0000\"}", "{\"a\":\"\xff\"}"
	};
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		AUTO(buf_free) struct buf frame = { 0 };
		buf_add(&frame, sample, 8);
		buf_add_u32(&frame, strlen(bad[i]));
		buf_add_u32(&frame, 0);
		buf_add_str(&frame, bad[i]);
		assert_int_equal(msg_decode(buf_span(&frame), &(struct msg){ 0 }, &err), -EPROTO);
	}
}

TEST(no_changed_byte_upsets_the_decoder)
{
	for (size_t at = 0; at < SAMPLE_BYTES; at++)
		for (int byte = 0; byte < 256; byte++)
			assert_true(decode_changed(SAMPLE_BYTES, at, (char)byte) <= 0);
}

TEST(a_refusal_is_an_error_whatever_code_it_gives)
{
	AUTO(msg_free) struct msg refusal = msg_refusal(1, -EBUSY, "bad \xff");
	assert_int_equal(msg_check(&refusal, &err), -EBUSY);
	assert_string_equal(err.text, "bad ?");
	js_set_int(refusal.header, "code", 0);
	assert_int_equal(msg_check(&refusal, &err), -EIO);
}

static int split_launch(size_t script_bytes, struct span context, size_t cut)
{
	AUTO(buf_free) struct buf payload = { 0 };
	AUTO(freep) char *script = xcalloc(1, script_bytes);
	struct span parts[PART_COUNT];
	parts_add(&payload, (struct span){ script, script_bytes });
	parts_add(&payload, (struct span){ 0 });
	parts_add(&payload, context);
	return launch_parts_split((struct span){ payload.data, payload.len - cut }, parts, &err);
}

TEST(a_launch_has_three_whole_parts_of_bounded_size)
{
	const struct span context = { "/\0\0\0\0", 6 };
	assert_int_equal(split_launch(LAUNCH_PART_MAX, context, 0), 0);
	assert_int_equal(split_launch(LAUNCH_PART_MAX + 1, context, 0), -E2BIG);
	assert_string_equal(err.text, "the script is larger than the limit of 4 MiB");
	assert_int_equal(split_launch(1, (struct span){ "/\0\0\0", 5 }, 0), -EPROTO);
	for (size_t cut = 1; cut <= 19; cut++)
		assert_int_equal(split_launch(1, context, cut), -EPROTO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_has_these_bytes_and_reads_back),
		cmocka_unit_test(a_frame_cut_anywhere_is_refused),
		cmocka_unit_test(a_strange_newer_or_oversized_frame_is_refused_from_its_prefix),
		cmocka_unit_test(a_header_is_one_object_with_each_key_once_and_no_nul),
		cmocka_unit_test(no_changed_byte_upsets_the_decoder),
		cmocka_unit_test(a_refusal_is_an_error_whatever_code_it_gives),
		cmocka_unit_test(a_launch_has_three_whole_parts_of_bounded_size),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
