/*
 * Times whichever Slurm commands are on PATH, on an idle cluster that shares the current folder. It prints a
 * line of "ROW FIGURE" for each measurement; docs/benchmarks.md says what they mean.
 *
 *   stopwatch floor DIVISOR
 *   stopwatch speed DIVISOR              DIVISOR makes every count smaller
 *   stopwatch kill DIVISOR PID           submits jobs, and kills PID as the last is acknowledged
 *   stopwatch lost                       counts those of them that are not in the queue
 */
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

#define AT_ONCE 4
#define SAMPLES 21
#define PATIENCE_MS (10 * MINUTE_MS)
#define OUTPUT_MAX ((size_t)64 << 20)
#define REPORTS "reports"
#define ACKNOWLEDGED "acknowledged"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define SBATCH(...) WORDS("sbatch", "--parsable", "--output=/dev/null", __VA_ARGS__)

typedef const char *const *command;
typedef VEC(long) number_list;

static int divisor, null_fd, reports_fd;

static __attribute__((noreturn)) void give_up(const char *subject, const char *problem)
{
	fprintf(stderr, "stopwatch: %s: %s\n", subject, problem);
	exit(1);
}

static int must(int result, const char *subject)
{
	if (result < 0)
		give_up(subject, strerror(errno));
	return result;
}

static double now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Runs @words @count times, AT_ONCE at a time, and returns how long that took. */
static double run(command words, int count, int output_fd)
{
	posix_spawn_file_actions_t streams;
	posix_spawn_file_actions_init(&streams);
	posix_spawn_file_actions_adddup2(&streams, null_fd, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&streams, output_fd, STDOUT_FILENO);
	double began_ms = now_ms();
	for (int started = 0, ended = 0, status; ended < count;) {
		if (started < count && started - ended < AT_ONCE) {
			errno = posix_spawnp(NULL, *words, &streams, NULL, (char *const *)words, environ);
			must(-errno, *words);
			started++;
		} else if (must(wait(&status), *words) && status) {
			give_up(*words, "it failed");
		} else {
			ended++;
		}
	}
	double took_ms = now_ms() - began_ms;
	posix_spawn_file_actions_destroy(&streams);
	return took_ms;
}

static int by_value(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void number_list_free(number_list *numbers)
{
	VEC_FREE(numbers);
}

static number_list sorted_numbers(const struct buf *lines)
{
	number_list numbers = { 0 };
	for (const char *line = buf_str(lines), *end; (end = strchr(line, '\n')); line = end + 1)
		VEC_PUSH(&numbers, strtol(line, NULL, 10));
	if (numbers.count)
		qsort(numbers.items, numbers.count, sizeof(long), by_value);
	return numbers;
}

/* Closes @fd. */
static number_list numbers_in(int fd)
{
	AUTO(buf_free) struct buf lines = { 0 };
	lseek(fd, 0, SEEK_SET);
	must(fd_read_all(fd, OUTPUT_MAX, &lines), "reading a list of jobs");
	close(fd);
	return sorted_numbers(&lines);
}

static number_list queued(const char *states)
{
	int fd = must(memfd_create("squeue", MFD_CLOEXEC), "memfd_create");
	run(WORDS("squeue", "--noheader", "--format=%A", "--states", states), 1, fd);
	return numbers_in(fd);
}

static void await_queue(const char *states, size_t count)
{
	for (double began_ms = now_ms(); now_ms() - began_ms < PATIENCE_MS; poll(NULL, 0, 2)) {
		AUTO(number_list_free) number_list jobs = queued(states);
		if (jobs.count == count)
			return;
	}
	give_up(states, "the queue never had the expected number of such jobs");
}

static void await_empty_queue(void)
{
	await_queue("PD,R,CG", 0);
}

static void cancel_all(void)
{
	/* The waiting ones first, or they would start in the room that the others leave. */
	run(WORDS("scancel", "--user=root", "--state=PENDING"), 1, null_fd);
	run(WORDS("scancel", "--user=root"), 1, null_fd);
	await_empty_queue();
}

/* Waits for @count lines from jobs. Each must be new. */
static void await_reports(size_t count)
{
	AUTO(buf_free) struct buf lines = { 0 };
	for (size_t heard = 0; heard < count;) {
		char chunk[4096];
		if (poll(&(struct pollfd){ .fd = reports_fd, .events = POLLIN }, 1, PATIENCE_MS) <= 0)
			give_up(REPORTS, "a job did not run");
		ssize_t len = must(read(reports_fd, chunk, sizeof(chunk)), REPORTS);
		buf_add(&lines, chunk, len);
		while (len--)
			heard += chunk[len] == '\n';
	}
	AUTO(number_list_free) number_list ids = sorted_numbers(&lines);
	for (size_t i = 1; i < ids.count; i++)
		if (i == count || ids.items[i] == ids.items[i - 1])
			give_up(REPORTS, "a job ran twice");
}

static void print_median(const char *row, double (*sample_ms)(void), int count)
{
	AUTO(number_list_free) number_list samples_us = { 0 };
	do
		VEC_PUSH(&samples_us, (long)(sample_ms() * 1e3));
	while ((int)samples_us.count < count / divisor);
	qsort(samples_us.items, samples_us.count, sizeof(long), by_value);
	long middle_us = samples_us.items[samples_us.count / 2];
	printf("%s %f\n", row, (double)middle_us / 1e3);
}

/* For a random part of a second, since a scheduler may do its work on a tick. */
static void rest(void)
{
	await_empty_queue();
	poll(NULL, 0, (int)arc4random_uniform(SECOND_MS));
}

static double sample_sbatch(void)
{
	return run(SBATCH("--hold", "report.sh"), 1, null_fd);
}

static double sample_start(void)
{
	rest();
	double began_ms = now_ms();
	run(SBATCH("report.sh"), 1, null_fd);
	await_reports(1);
	return now_ms() - began_ms;
}

static double sample_srun(void)
{
	rest();
	return run(WORDS("srun", "true"), 1, null_fd);
}

static double sample_squeue(void)
{
	return run(WORDS("squeue"), 1, null_fd);
}

static void print_rate(const char *row, command submit, int submissions, int jobs)
{
	await_empty_queue();
	double began_ms = now_ms();
	run(submit, submissions, null_fd);
	await_reports(jobs);
	await_empty_queue();
	printf("%s %f\n", row, jobs * 1e3 / (now_ms() - began_ms));
	if (poll(&(struct pollfd){ .fd = reports_fd, .events = POLLIN }, 1, 0))
		give_up(REPORTS, "a job ran twice");
}

static void measure_backlog(int count)
{
	run(SBATCH("--nodes=4", "--exclusive", "--time=60", "--wrap=exec sleep 3600"), 1, null_fd);
	await_queue("R", 1);
	run(SBATCH("report.sh"), count, null_fd);
	await_queue("PD", count);
	print_median("squeue", sample_squeue, SAMPLES);
	double began_ms = now_ms();
	cancel_all();
	printf("cancel %f\n", now_ms() - began_ms);
}

static void measure_speed(void)
{
	/* A job reports through a FIFO, so that nothing polls while the jobs run. */
	reports_fd = must(mkfifo(REPORTS, 0600) < 0 ? -1 : open(REPORTS, O_RDWR | O_CLOEXEC), REPORTS);
	print_median("sbatch", sample_sbatch, 200);
	cancel_all();
	print_median("start", sample_start, SAMPLES);
	print_median("srun", sample_srun, SAMPLES);
	print_rate("jobs", SBATCH("report.sh"), 1000 / divisor, 1000 / divisor);
	AUTO(freep) char *array = xasprintf("--array=1-%d", 5000 / divisor);
	print_rate("array", SBATCH(array, "report.sh"), 1, 5000 / divisor);
	measure_backlog(10000 / divisor);
}

static void submit_and_kill(pid_t controller)
{
	int fd = must(open(ACKNOWLEDGED, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0600), ACKNOWLEDGED);
	run(SBATCH("--hold", "report.sh"), 500 / divisor, fd);
	must(kill(controller, SIGKILL), "killing the controller");
	close(fd);
}

static void count_lost(void)
{
	AUTO(number_list_free)
	number_list promised = numbers_in(must(open(ACKNOWLEDGED, O_RDONLY), ACKNOWLEDGED));
	AUTO(number_list_free) number_list kept = queued("PD");
	size_t lost = 0;
	VEC_EACH(id, &promised)
		lost += !kept.count || !bsearch(id, kept.items, kept.count, sizeof(long), by_value);
	printf("lost %zu\n" ACKNOWLEDGED " %zu\n", lost, promised.count);
}

int main(int argc, char **argv)
{
	int64_t numbers[2] = { 1, 0 };
	for (int i = 2; i < MIN(argc, 4); i++)
		if (parse_int(argv[i], 1, i == 2 ? 100 : INT32_MAX, &numbers[i - 2], NULL) < 0)
			give_up(argv[i], "expected a divisor from 1 to 100, and then a pid");
	divisor = (int)numbers[0];
	null_fd = must(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
	static const char script[] = "#!/bin/sh\necho $SLURM_JOB_ID >" REPORTS "\n";
	struct err err;
	if (file_replace(AT_FDCWD, "report.sh", (struct span){ script, strlen(script) }, 0755, FILE_ATOMIC,
			 &err))
		give_up("report.sh", err.text);

	int shells = 5000 / divisor;
	if (argc == 3 && streq(argv[1], "floor"))
		printf("floor %f\n", shells * 1e3 / run(WORDS("/bin/sh", "-c", "true"), shells, null_fd));
	else if (argc == 3 && streq(argv[1], "speed"))
		measure_speed();
	else if (argc == 4 && streq(argv[1], "kill"))
		submit_and_kill((pid_t)numbers[1]);
	else if (argc == 2 && streq(argv[1], "lost"))
		count_lost();
	else
		give_up("usage", "floor DIVISOR | speed DIVISOR | kill DIVISOR PID | lost");
	return 0;
}
