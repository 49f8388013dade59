#include <signal.h>
#include <sys/stat.h>

#include "hwprobe/disks/disks.h"
#include "lib/text.h"
#include "tests/unit/hwprobe/platform/keys.h"

/* With ' for ". */
#define HEAD "{'smartctl':{'exit_status':0},'device':{'name':'/dev/sdq'},"
#define SCSI HEAD "'smart_status':{'passed':true},'scsi_grown_defect_list':3,'temperature':{'current':31}}"
#define FAILURE(message) "{'smartctl':{'exit_status':2,'messages':[{'string':'" message "'}]}}"

static char *requote(const char *text)
{
	char *copy = xstrdup(text);
	for (char *mark = copy; (mark = strchr(mark, '\''));)
		*mark = '"';
	return copy;
}

static int from(const char *text, size_t len, json_t **ret_report, struct err *err)
{
	AUTO(freep) char *json = requote(text);
	const struct capture files[] = { { "a", { json, len } }, { "b", { json, len } } };
	return hwprobe_from("smartctl", files, ARRAY_SIZE(files), ret_report, err);
}

static const json_t *smart_of(const json_t *report, size_t i)
{
	return json_object_get(json_array_get(json_object_get(report, "disks"), i), "smart");
}

static void expect_saved(const char *text, const char *expected)
{
	AUTO_JSON *report = NULL;
	assert_int_equal(from(text, strlen(text), &report, NULL), 0);
	assert_column(report, "disks", "name", "['sdq','sdq']");
	assert_keys(smart_of(report, 1), "passed bad_sectors temperature_c media_errors", expected);
}

TEST(smartctl_is_understood_for_each_protocol)
{
	expect_saved(SCSI, "[true,3,31,null]");
	expect_saved(HEAD
		     "'model_name':'\xff','smart_status':{'passed':false},'ata_smart_attributes':{'table':["
		     "{'id':5,'raw':{'value':65543,'string':'7 (0 1)'}},{'id':9,'raw':{'value':50}},"
		     "{'id':197,'raw':{'value':2}}]}}",
		     "[false,9,null,null]");
	expect_saved(HEAD "'smart_status':{'passed':true},'nvme_smart_health_information_log':"
			  "{'media_errors':4,'host_reads':99999999999999999999999}}",
		     "[true,null,null,4]");
	expect_saved(HEAD "'temperature':{'current':0}}", "[null,null,null,null]");
}

TEST(bad_output_is_never_healthy)
{
	json_t *report = NULL;
	struct err err;
	for (size_t len = 0; len < strlen(SCSI); len++) {
		assert_int_equal(from(SCSI, len, &report, &err), -EBADMSG);
		assert_contains(err.text, len ? "cut short" : "empty");
	}
	assert_int_equal(from("{}", 2, &report, &err), -EBADMSG);
	assert_int_equal(from(FAILURE("no such device"), strlen(FAILURE("no such device")), &report, &err),
			 -EIO);
	assert_contains(err.text, "no such device");
}

/* No device has these names, and the made-up tree gives nothing a reason to open one. */
static struct probe three_disks(void)
{
	struct probe probe = { .root = tree, .root_fd = tree_fd, .report = js_pack("{s[]}", "disks") };
	static const char *const names[] = { "sd-one", "sd-two", "sd-three" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		json_t *disk = disk_new();
		js_set_text(disk, "name", names[i]);
		json_object_set_new(disk, "paths", js_pack("[s]", names[i]));
		json_array_append_new(probe_key(&probe, "disks"), disk);
	}
	return probe;
}

TEST(smartctl_is_asked_without_waking_a_disk)
{
	AUTO(freep)
	char *script =
		requote("#!/bin/sh\ncase $* in *--nocheck=standby*) ;; *) exit 1;; esac\n"
			"case $* in\n*one) read -r line <<END\n" SCSI "\nEND\n;;\n"
			"*two) read -r line <<END\n" FAILURE(
				"Device is in STANDBY mode, exit(2)") "\nEND\n;;\n"
								      "*) line={;;\nesac\necho '$line'");
	put("bin", "smartctl", script);
	AUTO(freep) char *program = tree_path("bin", "smartctl");
	assert_int_equal(chmod(program, 0700), 0);
	assert_int_equal(setenv("PATH", dirname(program), true), 0);

	struct probe probe = three_disks();
	AUTO_JSON *report = probe.report;
	struct err err;
	assert_int_equal(probe_smart(&probe, &err), -EBADMSG);
	assert_ptr_equal(strstr(err.text, "sd-three: smartctl's output is cut short"), err.text);
	assert_keys(smart_of(report, 0), "passed source", "[true,'smartctl']");
	assert_keys(smart_of(report, 1), "passed note", "[null,'Device is in STANDBY mode, exit(2)']");
}

static int misbehave(UNUSED const struct probe *probe, json_t *disk, UNUSED struct err *err)
{
	js_set_bool(disk, "blank", true);
	if (streq(js_str(disk, "name"), "sd-one"))
		pause();
	return streq(js_str(disk, "name"), "sd-two") ? raise(SIGKILL) : 0;
}

TEST(a_stuck_disk_costs_only_its_own_answer)
{
	struct probe probe = three_disks();
	AUTO_JSON *report = probe.report;
	struct err err;
	assert_true(disks_ask_each(&probe, misbehave, 2000, &err) < 0);
	assert_string_equal(err.text,
			    "sd-one: it did not answer in time; sd-two: the process that asked it crashed");
	assert_column(report, "disks", "blank", "[null,null,true]");
}

TEST(a_disk_that_cannot_be_opened_is_not_blank)
{
	struct probe probe = three_disks();
	AUTO_JSON *report = probe.report;
	assert_int_equal(probe_contents(&probe, NULL), 0);
	assert_keys(json_array_get(json_object_get(report, "disks"), 0), "blank signatures contents",
		    "[null,null,'cannot be read: No such file or directory']");
}

TEST(every_signature_is_listed)
{
	static char image[4 << 20];
	memcpy(image + 4086, "SWAPSPACE2", sizeof("SWAPSPACE2"));
	image[1024] = image[1028] = 1;                         /* its version and its last page */
	image[446 + 4] = image[446 + 8] = image[446 + 12] = 1; /* a partition's type, start and size */
	image[510] = 0x55;
	image[511] = (char)0xaa;
	put_bytes(".", "image", image, sizeof(image));
	AUTO(closep) int fd = openat(tree_fd, "image", O_RDONLY | O_CLOEXEC);
	AUTO_JSON *signatures = json_array();
	struct err phrase;
	assert_int_equal(block_contents(fd, signatures, &phrase), -EEXIST);
	assert_json(signatures, "['swap','dos']");
	assert_string_equal(phrase.text, "a swap signature");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(smartctl_is_understood_for_each_protocol),
		tree_test(bad_output_is_never_healthy),
		tree_test(smartctl_is_asked_without_waking_a_disk),
		tree_test(a_stuck_disk_costs_only_its_own_answer),
		tree_test(a_disk_that_cannot_be_opened_is_not_blank),
		tree_test(every_signature_is_listed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
