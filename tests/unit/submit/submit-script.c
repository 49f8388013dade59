#include "cli/slurm/submit/directives.h"
#include "cli/slurm/submit/script.h"
#include "tests/unit/unit.h"

/* clang-format off */
#define BYTES(literal) { literal, sizeof(literal) - 1 }
/* clang-format on */

static void assert_becomes(struct span given, struct span wanted)
{
	AUTO(buf_free) struct buf script = { 0 };
	buf_add(&script, given.data, given.len);
	assert_int_equal(script_clean(&script, NULL), 0);
	script_mend_header(&script);
	assert_string_equal(script.data, wanted.data);
	assert_int_equal(script.len, wanted.len);
	assert_memory_equal(script.data, wanted.data, wanted.len);
}

TEST(a_script_is_mended_and_its_commands_keep_their_line_numbers)
{
	static const struct span cases[][2] = {
		{ BYTES("\ufeff#!/bin/sh\r\na\r\nb\r"), BYTES("#!/bin/sh\na\nb") },
		{ BYTES("#!/bin/sh\r\r\na\r\r\n\x1a"), BYTES("#!/bin/sh\na\n") },
		{ BYTES("#!/bin/sh\ra\rb\r"), BYTES("#!/bin/sh\na\nb\n") },
		{ BYTES("#!/bin/sh\na\r\n"), BYTES("#!/bin/sh\na\n") },
		{ BYTES("\xff\xfe#\0\r\0\n\0\xe9\0\x3d\xd8\x00\xde"), BYTES("#\n\u00e9\U0001f600") },
		{ BYTES("\0#\0\n\0a"), BYTES("#\na") },
		{ BYTES("\n  #!/bin/sh\u00a0\na\n"), BYTES("#!/bin/sh\n\na\n") },
		{ BYTES("#SBATCH -H\n#!/bin/csh\na\n"), BYTES("#!/bin/csh\n#SBATCH -H\na\n") },
		{ BYTES("# !/bin/bash\na\n"), BYTES("#!/bin/bash\na\n") },
		{ BYTES("!#/bin/bash\n\u00a0\n\u00a0# b\na\n"), BYTES("#!/bin/bash\n\n# b\na\n") },
		{ BYTES("#!/bin/sh\r\nexit\r\n\1\0\r\n"), BYTES("#!/bin/sh\nexit\n\1\0\r\n") },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_becomes(cases[i][0], cases[i][1]);
}

TEST(commands_and_data_keep_their_bytes)
{
	static const struct span cases[] = {
		BYTES("#!/bin/sh\necho \u201ca\u00a0\u2013b\u201d \xff\r x\n"),
		BYTES("#!/bin/sh\ncat <<E\na\r\nE\n"),
		BYTES("#!/bin/sh\nexit\n\xfe\r\n"),
		BYTES("#!/bin/sh\nb\r\n\0\r\n"),
		BYTES("# /usr/bin/tool is slow\n##!/bin/csh\na\n#!/bin/sh\n"),
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_becomes(cases[i], cases[i]);
}

static void assert_words(int (*read)(struct span, struct directives *, struct err *), const char *script,
			 const char *wanted)
{
	AUTO(directives_free) struct directives directives = { 0 };
	assert_int_equal(read((struct span){ script, strlen(script) }, &directives, NULL), 0);
	AUTO(buf_free) struct buf words = { 0 };
	for (size_t i = 1; i < directives.words.count; i++)
		buf_printf(&words, "[%s]", directives.words.items[i]);
	assert_string_equal(buf_str(&words), wanted);
}

TEST(directives_split_into_words_as_in_slurm)
{
	static const char *const cases[][2] = {
		{ "#SBATCH -J a\"b c\"d#e", "[-J][ab cd]" },
		{ "#SBATCH -J a\\#b\\ c \\\n#SBATCH\t-J ''", "[-J][a#b c][-J][]" },
		{ "#SBATCH -t 5 # it's", "[-t][5]" },
		{ "#SBATCH --time = 5 --mem =1 --comment= -H", "[--time=5][--mem=1][--comment=][-H]" },
		{ "#SBATCH\u00a0-J\u00a0\u201ca #b\u201d -J it\u2019s -J \"\u2018x\u2019\"",
		  "[-J][a #b][-J][it\u2019s][-J][\u2018x\u2019]" },
		{ "#SBATCH -J \"a b\u201d\n#SBATCH -J \u201cc d\"", "[-J][a b][-J][c d]" },
		{ "\u00a0\n\t# a\n#SBATCH -H\n #SBATCH -a\n#sbatch -b\nls\n#SBATCH -c", "[-H]" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_words(directives_read, cases[i][0], cases[i][1]);
}

TEST(other_schedulers_lines_become_options)
{
	static const char *const cases[][2] = {
		{ "#PBS -l nodes=2:ppn=4:gpus=1,walltime=1:30:00",
		  "[--nodes=2][--gpus-per-node=1][--time=1:30:00][--ntasks=8]" },
		{ "#PBS -lselect=2:ncpus=4:mpiprocs=2:mem=2gb",
		  "[--nodes=2][--mincpus=4][--ntasks-per-node=2][--mem=2gb][--cpus-per-task=2]" },
		{ "#PBS -V -q long@server -o host:/a -joe -m ae -r n",
		  "[--partition=long][--output=/a][--mail-type=FAIL][--mail-type=END][--no-requeue]" },
		{ "#PBS\n#PBS_O_WORKDIR is set\n#PBS -k oe -l place=free -N a", "[--job-name=a]" },
		{ "ls\n#PBS -N a\ncat <<E\n#PBS -N b", "[--job-name=a]" },
		{ "#BSUB -W 1:30 -n 2,4 -x -R \"span[hosts=1]\" -M 4000",
		  "[--time=1:30:00][--ntasks=4][--exclusive]" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_words(directives_translate, cases[i][0], cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_script_is_mended_and_its_commands_keep_their_line_numbers),
		cmocka_unit_test(commands_and_data_keep_their_bytes),
		cmocka_unit_test(directives_split_into_words_as_in_slurm),
		cmocka_unit_test(other_schedulers_lines_become_options),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
