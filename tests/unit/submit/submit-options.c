#include "cli/slurm/submit/spec.h"
#include "cli/slurm/submit/values.h"
#include "lib/units.h"
#include "tests/unit/unit.h"

static const struct option_set sbatch = { "", spec_options, FOR_SBATCH, true, NULL };

struct reading {
	struct spec spec;
	struct err err;
	char *argv[16];
	int result; /* the first operand, or an error */
};

/* Words are parted by single spaces, as a shell would part them. */
static void read_words(struct reading *r, const struct option_set *set, const char *line)
{
	*r = (struct reading){ 0 };
	int argc = 0;
	for (char *rest = (char *)options_keep(xasprintf("sbatch %s", line)); rest;)
		r->argv[argc++] = strsep(&rest, " ");
	r->result = options_parse(set, argc, r->argv, &r->spec, &r->err);
	if (r->result >= 0 && spec_check(&r->spec, &r->err) < 0)
		r->result = -EINVAL;
}

TEST(pasted_and_miscased_words_read_like_plain_ones)
{
	static const char *const lines[] = {
		"--time=1-0 -n4 --job-name=a-b job.sh",
		"--TIME 1-0 --NTasks=4 --job=a-b job.sh",
		"\u2013time=1\u20130 \u2013n4 \u2014job-name=\u201ca-b\u201d job.sh",
		"\u2013\u2013time 1-0 \u2212n 4 \u2013-job\u2011name a-b job.sh",
		"-t\u00a01-0\u00a0-n\u00a04\u00a0--job-name=a-b\u00a0--hold\u00a0job.sh",
		"\u200b-t=24h -Hn 4\r -J \u2018a-b\u2019\u00a0job.sh",
	};
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		struct reading r;
		read_words(&r, &sbatch, lines[i]);
		assert_true(r.result > 0);
		assert_int_equal(r.spec.time_limit_s, 86400);
		assert_int_equal(r.spec.tasks, 4);
		assert_string_equal(r.spec.name, "a-b");
		assert_string_equal(r.argv[r.result], "job.sh");
	}
}

TEST(free_text_and_the_scripts_arguments_stay_as_they_are)
{
	struct reading r;
	read_words(&r, &sbatch,
		   "--wrap=a\u00a0\u2013b --comment=\u201cit\u201d\u2013so\u00a0! x \u2013n \u201cq\u201d");
	assert_string_equal(r.spec.wrap, "a\u00a0\u2013b");
	assert_string_equal(r.spec.comment, "\u201cit\u201d\u2013so\u00a0!");
	assert_string_equal(r.argv[r.result + 1], "\u2013n");
	assert_string_equal(r.argv[r.result + 2], "\u201cq\u201d");
}

TEST(pasted_quotes_group_words)
{
	struct reading r;
	read_words(&r, &sbatch, "--wrap=\u201cecho a -b\u201d -n 2");
	assert_string_equal(r.spec.wrap, "echo a -b");
	assert_int_equal(r.spec.tasks, 2);
}

TEST(operands_may_come_between_options_where_no_program_follows)
{
	struct reading r;
	read_words(&r, &(struct option_set){ "", .rows = spec_options }, "a -n 2 b --hold -- -c");
	assert_true(r.spec.held && r.spec.tasks == 2);
	assert_int_equal(r.result, 5);
	assert_string_equal(r.argv[5], "a");
	assert_string_equal(r.argv[6], "b");
	assert_string_equal(r.argv[7], "-c");
}

TEST(an_optional_value_must_be_attached)
{
	struct reading r;
	read_words(&r, &sbatch, "--nice 5");
	assert_true(r.spec.nice == 100 && r.result == 2);
	read_words(&r, &sbatch, "--nice=5");
	assert_true(r.spec.nice == 5 && r.result == 2);
}

TEST(options_become_the_shape_that_slurm_would_give)
{
	static const char *const cases[][2] = {
		{ "-N2-4 -n3", "{\"min_nodes\":2,\"max_nodes\":3,\"tasks\":3}" },
		{ "--gres=GPU", "{\"gpus_per_node\":1}" },
		{ "--gres=gpu:a100:2 --gres=none", "{}" },
		{ "-G a100 --mem-per-gpu=1.5g",
		  "{\"gpus_per_job\":1,\"gpu_type\":\"a100\",\"memory_per_gpu_mb\":1536}" },
		{ "-G2 --ntasks-per-gpu=3", "{\"tasks\":6,\"gpus_per_job\":2}" },
		{ "-n4 --ntasks-per-gpu=2", "{\"tasks\":4,\"gpus_per_job\":2}" },
		{ "-G4 --gpus-per-task=2", "{\"tasks\":2,\"gpus_per_job\":4,\"gpus_per_task\":2}" },
		{ "--tres-per-task=cpu=2,gres/gpu=1", "{\"cpus_per_task\":2,\"gpus_per_task\":1}" },
		{ "--gpus-per-socket=2 --sockets-per-node=2", "{\"gpus_per_node\":4}" },
		{ "--gpus-per-node=gpu:2", "{\"gpus_per_node\":2}" },
		{ "-B 2:4", "{\"tasks\":8}" },
		{ "--mem-per-cpu=0", "{\"memory_per_node_mb\":-1}" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct reading r;
		read_words(&r, &sbatch, cases[i][0]);
		assert_true(r.result > 0);
		AUTO_JSON *fields = spec_shape(&r.spec);
		AUTO(buf_free) struct buf text = { 0 };
		js_dump(json_object_get(fields, "shape"), &text);
		assert_string_equal(buf_str(&text), cases[i][1]);
	}
}

TEST(lists_and_names_take_slurms_forms)
{
	struct reading r;
	read_words(&r, &sbatch, "-w n3,n2,n1,n1 -n2 -x n5,n4 -A Lab -a 1,2,");
	assert_string_equal(r.spec.required, "n[1-2]");
	assert_int_equal(r.spec.nodes.most, 2);
	assert_string_equal(r.spec.excluded, "n[4-5]");
	assert_string_equal(r.spec.account, "lab");
	assert_string_equal(r.spec.array.indexes, "1,2");
}

TEST(a_refusal_names_the_value_or_the_fix)
{
	static const char *const cases[][2] = {
		{ "--cpus_per_task=4", "did you mean --cpus-per-task?" },
		{ "--partiton=a", "did you mean --partition?" },
		{ "--walltime=1", "did you mean --time?" },
		{ "-mem=4G", "did you mean --mem?" },
		{ "-output x", "did you mean --output?" },
		{ "--zebra", "--help' lists" },
		{ "-HZ", "'-Z'" },
		{ "--ntask=4", "'--ntasks' '--ntasks-per-node'" },
		{ "--hold=1", "doesn't allow an argument" },
		{ "--time", "needs a value" },
		{ "-N n1", "--nodelist" },
		{ "--gres=gpus:1", "gpus:1" },
		{ "--array=1-4%x", "1-4%x" },
		{ "--signal=WARN@60", "WARN" },
		{ "--propagate=CORE,HEAP", "HEAP" },
		{ "--container=box", "--container=box: " },
		{ "--switches=one", "one" },
		{ "--switches=1@soon", "soon" },
		{ "--mem=1 --mem-per-gpu=1", "mutually exclusive" },
		{ "--mem-per-gpu=1", "needs a GPU" },
		{ "-w n1,n2 -N1", "names 2 nodes, but --nodes allows 1" },
		{ "-G1 -N2", "--gpus=1 is fewer than --nodes=2" },
		{ "-G a:2 --gpus-per-task=b:1", "both a and b" },
		{ "-n3 --ntasks-per-gpu=2", "multiple" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct reading r;
		read_words(&r, &sbatch, cases[i][0]);
		assert_true(r.result < 0);
		assert_contains(r.err.text, cases[i][1]);
	}
}

TEST(a_time_may_be_spelt_in_several_units)
{
	static const struct {
		const char *text;
		int64_t seconds;
	} good[] = { { "1h30m", 5400 },          { "1D2H", 93600 },  { "2 hours", 7200 },
		     { "1 day 1.5 hrs", 91800 }, { "1h0m1s", 3660 }, { "45mins", 2700 },
		     { "0h", TIME_UNLIMITED } };
	static const char *const bad[] = {
		"1h30", "30m1h", "1h1h", "h", "1..5h", "2 weeks", "24000d24000000h"
	};
	int64_t seconds = 0;
	struct err err;
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(take_time_limit(good[i].text, &seconds, &err), 0);
		assert_int_equal(seconds, good[i].seconds);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_true(take_time_limit(bad[i], &seconds, &err) < 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pasted_and_miscased_words_read_like_plain_ones),
		cmocka_unit_test(free_text_and_the_scripts_arguments_stay_as_they_are),
		cmocka_unit_test(a_time_may_be_spelt_in_several_units),
		cmocka_unit_test(pasted_quotes_group_words),
		cmocka_unit_test(operands_may_come_between_options_where_no_program_follows),
		cmocka_unit_test(an_optional_value_must_be_attached),
		cmocka_unit_test(options_become_the_shape_that_slurm_would_give),
		cmocka_unit_test(lists_and_names_take_slurms_forms),
		cmocka_unit_test(a_refusal_names_the_value_or_the_fix),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
