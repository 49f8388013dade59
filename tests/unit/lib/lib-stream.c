/* The encrypted connection between srun and a node. */
#include "lib/stream.h"
#include "tests/unit/unit.h"

#define GREETING_BYTES 32

static const unsigned char key[STREAM_KEY_BYTES] = { 1 }, other_key[STREAM_KEY_BYTES] = { 2 };

struct pair {
	struct stream srun, node;
};

static struct record record;

static void pair_free(struct pair *pair)
{
	stream_free(&pair->srun);
	stream_free(&pair->node);
}

static void carry(struct stream *from, struct stream *to, size_t len)
{
	buf_add(&to->in, from->out.data, len);
	buf_consume(&from->out, len);
}

/* Leaves one record from srun waiting in its @out. */
static struct pair greet(const unsigned char *node_key)
{
	struct pair pair;
	stream_open(&pair.srun, STREAM_SRUN, key);
	stream_open(&pair.node, STREAM_NODE, node_key);
	carry(&pair.srun, &pair.node, GREETING_BYTES);
	carry(&pair.node, &pair.srun, GREETING_BYTES);
	assert_int_equal(stream_get(&pair.srun, &record), 0);
	stream_put(&pair.srun, RECORD_STDIN, 7, (struct span){ "secret", 6 });
	return pair;
}

static int show(struct stream *to, const struct stream *from)
{
	buf_add(&to->in, from->out.data, from->out.len);
	return stream_get(to, &record);
}

TEST(records_cross_both_ways_unreadable_and_in_any_pieces)
{
	AUTO(pair_free) struct pair pair = greet(key);
	assert_null(memmem(pair.srun.out.data, pair.srun.out.len, "secret", 6));
	while (pair.srun.out.len) {
		carry(&pair.srun, &pair.node, 1);
		assert_int_equal(stream_get(&pair.node, &record), !pair.srun.out.len);
	}
	assert_true(record.type == RECORD_STDIN && record.number == 7 && record.data.len == 6);
	assert_memory_equal(record.data.data, "secret", 6);

	static const char most[STREAM_DATA_MAX];
	stream_put(&pair.node, RECORD_STDOUT, 0, (struct span){ most, sizeof(most) });
	assert_int_equal(show(&pair.srun, &pair.node), 1);
	assert_int_equal(record.data.len, sizeof(most));
}

TEST(another_key_is_refused)
{
	AUTO(pair_free) struct pair pair = greet(other_key);
	assert_int_equal(show(&pair.node, &pair.srun), -EBADMSG);
}

TEST(no_altered_record_gets_through)
{
	for (size_t at = 0; at < 4 + 16 + 5 + 6; at++) {
		AUTO(pair_free) struct pair pair = greet(key);
		pair.srun.out.data[at] ^= 2;
		/* A greater length only makes the reader wait. */
		assert_int_equal(show(&pair.node, &pair.srun), at == 2 ? 0 : -EBADMSG);
	}
}

TEST(a_record_counts_once_in_its_own_direction_and_connection)
{
	AUTO(pair_free) struct pair pair = greet(key), later = greet(key);
	assert_int_equal(show(&pair.node, &pair.srun), 1);
	assert_int_equal(show(&pair.node, &pair.srun), -EBADMSG);
	assert_int_equal(show(&pair.srun, &pair.srun), -EBADMSG);

	/* The whole recording, greeting included. */
	memcpy(later.node.in.data, pair.srun.greetings[STREAM_SRUN], GREETING_BYTES);
	assert_int_equal(show(&later.node, &pair.srun), -EBADMSG);
}

TEST(a_dropped_record_is_noticed)
{
	AUTO(pair_free) struct pair pair = greet(key);
	buf_truncate(&pair.srun.out, 0);
	stream_put(&pair.srun, RECORD_STDIN, 0, (struct span){ 0 });
	assert_int_equal(show(&pair.node, &pair.srun), -EBADMSG);
}

TEST(another_version_is_refused)
{
	AUTO(pair_free) struct pair pair = greet(key);
	pair.node.in.data[0]++;
	assert_int_equal(stream_get(&pair.node, &record), -EBADMSG);
}

TEST(a_long_record_arrives_whole_and_the_next_one_alone)
{
	AUTO(pair_free) struct pair pair = greet(key);
	assert_int_equal(show(&pair.node, &pair.srun), 1);
	buf_truncate(&pair.srun.out, 0);
	static char data[2 * STREAM_DATA_MAX + 1];
	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (char)(i % 251);
	stream_put(&pair.srun, RECORD_FENCE, 9, (struct span){ data, sizeof(data) });
	stream_put(&pair.srun, RECORD_SIGNAL, 2, (struct span){ 0 });
	carry(&pair.srun, &pair.node, 2 * STREAM_DATA_MAX);
	assert_int_equal(stream_get(&pair.node, &record), 0);
	assert_int_equal(show(&pair.node, &pair.srun), 1);
	assert_true(record.type == RECORD_FENCE && record.number == 9 && record.data.len == sizeof(data));
	assert_memory_equal(record.data.data, data, sizeof(data));
	assert_int_equal(stream_get(&pair.node, &record), 1);
	assert_true(record.type == RECORD_SIGNAL && record.data.len == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_cross_both_ways_unreadable_and_in_any_pieces),
		cmocka_unit_test(another_key_is_refused),
		cmocka_unit_test(no_altered_record_gets_through),
		cmocka_unit_test(a_record_counts_once_in_its_own_direction_and_connection),
		cmocka_unit_test(a_dropped_record_is_noticed),
		cmocka_unit_test(another_version_is_refused),
		cmocka_unit_test(a_long_record_arrives_whole_and_the_next_one_alone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
