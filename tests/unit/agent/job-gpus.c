/* How a job's GPUs are numbered, and which devices its filter denies. */
#include "bmc-agent/jobs/filter.h"
#include "tests/unit/literal.h"

#define ALL UINT64_MAX
#define NVIDIA(bus) "{'vendor': 'nvidia', 'pci_address': '0000:" bus ":00.0'}"
#define FOUR NVIDIA("17") "," NVIDIA("31") "," NVIDIA("b1") "," NVIDIA("ca")
/* The minors are ones that the machine that runs the tests will not have. */
#define AMD(bus, n)                                                                                          \
	"{'vendor': 'amd', 'pci_address': '0000:" bus ":00.0', 'device_files': ['/dev/dri/card6" n           \
	"', '/dev/dri/renderD19" n "']}"
#define IN_BUS_ORDER "'CUDA_DEVICE_ORDER': 'PCI_BUS_ID'"

static json_t *survey_of(const char *gpus)
{
	AUTO_JSON *inventory = literal("{'gpus': [%s]}", gpus);
	return gpus_survey(inventory, -1);
}

static void expect(const char *gpus, uint64_t used, uint64_t openable, const char *expected)
{
	AUTO_JSON *survey = survey_of(gpus);
	AUTO_JSON *variables = json_object();
	gpus_set_variables(survey, used, openable, variables);
	assert_json(variables, expected);
}

TEST(without_a_filter_gpus_have_the_nodes_numbers)
{
	expect(FOUR, 0xa, ALL, "{'CUDA_VISIBLE_DEVICES': '1,3', " IN_BUS_ORDER "}");
	expect(NVIDIA("ca") "," NVIDIA("17"), 0x1, ALL, "{'CUDA_VISIBLE_DEVICES': '1', " IN_BUS_ORDER "}");
}

TEST(behind_a_filter_only_the_jobs_gpus_are_counted)
{
	expect(FOUR, 0xa, 0xa, "{'CUDA_VISIBLE_DEVICES': '0,1', " IN_BUS_ORDER "}");
	expect(FOUR, 0x8, 0xa, "{'CUDA_VISIBLE_DEVICES': '1', " IN_BUS_ORDER "}");
}

TEST(each_vendor_counts_its_own_and_only_one_variable_is_set)
{
	expect(AMD("03", "0") "," FOUR, 0x2, ALL, "{'CUDA_VISIBLE_DEVICES': '0', " IN_BUS_ORDER "}");
	expect(AMD("03", "0") "," AMD("04", "1"), 0x2, ALL,
	       "{'ROCR_VISIBLE_DEVICES': '1', " IN_BUS_ORDER "}");
}

TEST(gpus_that_could_be_opened_are_hidden_from_a_job_with_none)
{
	expect(FOUR, 0, ALL, "{'CUDA_VISIBLE_DEVICES': ''}");
	expect(AMD("03", "0"), 0, ALL, "{'ROCR_VISIBLE_DEVICES': ''}");
	expect(FOUR, 0, 0, "{}");
	expect("", 0, ALL, "{}");
}

TEST(nvidias_minor_is_the_tools_word_or_else_the_place_on_the_bus)
{
	AUTO_JSON *survey = survey_of(
		"{'vendor': 'nvidia', 'pci_address': '0000:05:00.0', 'device_files': ['/dev/nvidia7']},"
		"{'vendor': 'nvidia', 'pci_address': '0000:06:00.0', 'device_files': ['/dev/dri/card1']}");
	assert_int_equal(gpus_with_file(survey, "/dev/nvidia7"), 0x1);
	assert_int_equal(gpus_with_file(survey, "/dev/nvidia0"), 0);
	assert_int_equal(gpus_with_file(survey, "/dev/nvidia1"), 0x2);
	assert_int_equal(gpus_with_file(survey, "/dev/dri/card1"), 0x2);
	assert_int_equal(gpus_with_file(survey, "/dev/nvidiactl"), 0);
}

/* Runs the few kinds of instruction that a filter has, as the kernel would. */
static bool allows(const filter_program *program, uint32_t type, uint32_t access, uint32_t major,
		   uint32_t minor)
{
	const uint32_t request[] = { access << 16 | type, major, minor };
	uint64_t registers[10] = { 0 };
	for (size_t at = 0; at < program->count; at++) {
		const struct bpf_insn *step = &program->items[at];
		uint64_t *target = &registers[step->dst_reg], value = step->imm;
		switch (step->code) {
		case BPF_LDX | BPF_MEM | BPF_W:
			*target = request[step->off / sizeof(request[0])];
			break;
		case BPF_ALU64 | BPF_MOV:
			*target = value;
			break;
		case BPF_ALU64 | BPF_AND:
			*target &= value;
			break;
		case BPF_JMP | BPF_JEQ:
			at += *target == value ? step->off : 0;
			break;
		case BPF_JMP | BPF_JNE:
			at += *target != value ? step->off : 0;
			break;
		case BPF_JMP | BPF_JSET:
			at += *target & value ? step->off : 0;
			break;
		default:
			assert_int_equal(step->code, BPF_JMP | BPF_EXIT);
			return registers[0];
		}
	}
	fail_msg("the program runs off its end");
	return false;
}

TEST(the_filter_denies_opening_other_gpus_and_nothing_else)
{
	AUTO_JSON *survey = survey_of(
		"{'vendor': 'nvidia', 'device_files': ['/dev/nvidia40']},"
		"{'vendor': 'nvidia', 'device_files': ['/dev/nvidia41']}," AMD("03", "0") "," AMD("04", "1"));
	device_list denied = { 0 };
	gpus_other_devices(survey, 0x6, &denied);
	filter_program program = filter_compile(&denied);
	enum {
		CHAR = BPF_DEVCG_DEV_CHAR,
		READ = BPF_DEVCG_ACC_READ,
		WRITE = BPF_DEVCG_ACC_WRITE,
	};
	assert_false(allows(&program, CHAR, READ, 195, 40));
	assert_false(allows(&program, CHAR, WRITE, 195, 40));
	assert_false(allows(&program, CHAR, READ | WRITE, 226, 61));
	assert_false(allows(&program, CHAR, READ | WRITE, 226, 191));
	assert_true(allows(&program, CHAR, READ | WRITE, 195, 41));
	assert_true(allows(&program, CHAR, READ | WRITE, 226, 190));
	assert_true(allows(&program, CHAR, READ | WRITE, 195, 255)); /* nvidiactl */
	assert_true(allows(&program, CHAR, READ | WRITE, 231, 191)); /* InfiniBand */
	assert_true(allows(&program, CHAR, BPF_DEVCG_ACC_MKNOD, 195, 40));
	assert_true(allows(&program, BPF_DEVCG_DEV_BLOCK, READ, 195, 40));
	VEC_FREE(&program);
	VEC_FREE(&denied);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_a_filter_gpus_have_the_nodes_numbers),
		cmocka_unit_test(behind_a_filter_only_the_jobs_gpus_are_counted),
		cmocka_unit_test(each_vendor_counts_its_own_and_only_one_variable_is_set),
		cmocka_unit_test(gpus_that_could_be_opened_are_hidden_from_a_job_with_none),
		cmocka_unit_test(nvidias_minor_is_the_tools_word_or_else_the_place_on_the_bus),
		cmocka_unit_test(the_filter_denies_opening_other_gpus_and_nothing_else),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
