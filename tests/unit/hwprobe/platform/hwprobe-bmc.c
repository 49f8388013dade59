#include "hwprobe/platform/ipmi.h"
#include "tests/unit/hwprobe/tree.h"

struct fake {
	struct {
		uint8_t medium, address[4], mac[6];
	} channels[16];
	const struct ipmi_message *only_reply; /* given to every request, if set */
	struct ipmi_message last_request;
	int calls;
};

static int fake_call(void *context, const struct ipmi_message *request, struct ipmi_message *reply,
		     UNUSED struct err *err)
{
	struct fake *fake = context;
	fake->calls++;
	fake->last_request = *request;
	__auto_type channel = &fake->channels[request->data[0] & 15];
	*reply = (struct ipmi_message){ .completion = 0xcc };
	if (fake->only_reply) {
		*reply = *fake->only_reply;
	} else if (request->net_fn == 0x06 && request->command == 0x42 && channel->medium) {
		*reply = (struct ipmi_message){ .data = { request->data[0], channel->medium }, .len = 9 };
	} else if (request->net_fn == 0x0c && request->command == 0x02) {
		bool address = request->data[1] == 3;
		*reply = (struct ipmi_message){ .data = { 0x11 }, .len = address ? 5 : 7 };
		memcpy(reply->data + 1, address ? channel->address : channel->mac, reply->len - 1);
	}
	return 0;
}

static void expect_lan(struct fake *fake, int code, const char *expected)
{
	AUTO_JSON *bmc = json_object();
	assert_int_equal(bmc_read_lan(&(struct ipmi_line){ fake_call, fake }, bmc, NULL), code);
	assert_json(bmc, expected);
}

TEST(a_lan_channel_with_an_address_is_preferred)
{
	struct fake fake = { .channels = {
				     [1] = { 5, { 9, 9, 9, 9 }, { 0 } }, /* a serial port */
				     [2] = { 4, { 0 }, { 2, 0, 0, 0, 0, 2 } },
				     [8] = { 4, { 10, 77, 1, 200 }, { 2, 0, 0, 0, 0, 0xab } },
				     [9] = { 4, { 10, 77, 1, 9 }, { 0 } },
			     } };
	expect_lan(&fake, 0, "{'channel':8,'address':'10.77.1.200','mac':'02:00:00:00:00:ab'}");
}

TEST(without_an_address_the_first_lan_channel_is_given)
{
	struct fake fake = { .channels = { [3] = { .medium = 4 }, [4] = { .medium = 4 } } };
	expect_lan(&fake, 0, "{'channel':3,'address':null,'mac':null}");
}

TEST(short_replies_say_nothing)
{
	expect_lan(&(struct fake){ .only_reply = &(struct ipmi_message){ .data = { 1, 4 }, .len = 1 } }, 0,
		   "{}");
	expect_lan(&(struct fake){ .only_reply = &(struct ipmi_message){ .data = { 1, 4 }, .len = 4 } }, 0,
		   "{'channel':1,'address':null,'mac':null}");
}

TEST(a_silent_bmc_is_asked_only_once)
{
	struct fake fake = { .only_reply = &(struct ipmi_message){ .completion = 0xc3 } };
	expect_lan(&fake, -ETIMEDOUT, "{}");
	assert_int_equal(fake.calls, 1);
}

static const unsigned char secret[BMC_PROOF_BYTES] = "thirteen byte";

TEST(the_proof_is_one_oem_record)
{
	struct fake fake = { .only_reply = &(struct ipmi_message){ .data = { 0x34, 0x12 }, .len = 2 } };
	uint16_t id = 0;
	assert_int_equal(bmc_add_proof(&(struct ipmi_line){ fake_call, &fake }, secret, &id, NULL), 0);
	assert_int_equal(id, 0x1234);
	assert_int_equal(fake.calls, 1);
	assert_int_equal(fake.last_request.net_fn, 0x0a);
	assert_int_equal(fake.last_request.command, 0x44);
	assert_int_equal(fake.last_request.len, 16);
	assert_memory_equal(fake.last_request.data, "\0\0\xe0thirteen byte", 16);
}

static void expect_no_proof(struct ipmi_message reply, int code, const char *part)
{
	struct fake fake = { .only_reply = &reply };
	struct err err;
	uint16_t id;
	assert_int_equal(bmc_add_proof(&(struct ipmi_line){ fake_call, &fake }, secret, &id, &err), code);
	assert_contains(err.text, part);
}

TEST(a_refused_proof_says_why)
{
	expect_no_proof((struct ipmi_message){ .completion = 0xc4 }, -ENOSPC, "event log is full");
	expect_no_proof((struct ipmi_message){ .completion = 0xc1 }, -EIO, "0xc1");
	expect_no_proof((struct ipmi_message){ .len = 1 }, -EBADMSG, "no id");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lan_channel_with_an_address_is_preferred),
		cmocka_unit_test(without_an_address_the_first_lan_channel_is_given),
		cmocka_unit_test(short_replies_say_nothing),
		cmocka_unit_test(a_silent_bmc_is_asked_only_once),
		cmocka_unit_test(the_proof_is_one_oem_record),
		cmocka_unit_test(a_refused_proof_says_why),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
