/* Addresses and names. */
#include "lib/net.h"
#include "tests/unit/unit.h"

TEST(a_subnet_drops_its_host_bits_and_knows_its_ends)
{
	struct subnet subnet = { 0 };
	assert_int_equal(parse_subnet("10.1.2.3/23", &subnet, NULL), 0);
	assert_string_equal(format_address(subnet.base).s, "10.1.2.0");
	assert_true(subnet_has(subnet, 0x0a0103ff));
	assert_false(subnet_has(subnet, 0x0a010400));
	assert_false(subnet_has(subnet, 0x0a0101ff));
	static const char *const bad[] = { "10.0.0.0", "10.0.0.0/7", "10.0.0.0/31",
					   "10.0.0/8", "/8",         "010.0.0.0/8" };
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_subnet(bad[i], &subnet, NULL), -EINVAL);
}

TEST(a_range_must_rise)
{
	struct address_range range = { 0 };
	assert_int_equal(parse_address_range("10.0.0.5 - 10.0.1.0", &range, NULL), 0);
	assert_int_equal(range.last - range.first, 251);
	assert_int_equal(parse_address_range("10.0.0.5-10.0.0.4", &range, NULL), -EINVAL);
	assert_int_equal(parse_address_range("10.0.0.5", &range, NULL), -EINVAL);
}

TEST(a_mac_address_has_one_form_however_it_is_written)
{
	static const char *const good[] = { "01:ab:00:12:34:5f", "01-AB-00-12-34-5F",
					    "01-01-ab-00-12-34-5f" };
	static const char *const bad[] = { "", "01:ab:00:12:34", "01:ab:00:12:34:5g", "01:ab:00:12:34:5f\n" };
	char mac[MAC_TEXT_SIZE];
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_mac(good[i], mac, NULL), 0);
		assert_string_equal(mac, good[0]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_mac(bad[i], mac, NULL), -EINVAL);
}

TEST(a_domain_is_labels_between_dots)
{
	assert_true(domain_valid("a-1.Example"));
	static const char *const bad[] = { "", ".a", "a.", "a..b", "-a", "a-", "a_b", "a\nb", "\xc3\xa9" };
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(domain_valid(bad[i]));
	AUTO(freep) char *label = xasprintf("%064d", 0);
	assert_true(host_label_valid(label, 63));
	assert_false(host_label_valid(label, 64));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_subnet_drops_its_host_bits_and_knows_its_ends),
		cmocka_unit_test(a_range_must_rise),
		cmocka_unit_test(a_mac_address_has_one_form_however_it_is_written),
		cmocka_unit_test(a_domain_is_labels_between_dots),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
