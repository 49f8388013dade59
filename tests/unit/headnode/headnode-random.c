/* Users, nodes and crashes at random. SEED=N replays one run, and SEEDS=N makes that many. */
#include "sched/internal.h"
#include "tests/unit/headnode/world.h"
#include "tests/unit/seed.h"

#define TURNS 120
#define TASKS_MAX 8
#define PARTITIONS "[partition batch]\nnodes = n[1-3]\n[partition short]\nnodes = n[2-3]\nmax_time = 5m\n"
#define PROLOG "[jobs]\nprolog = /bin/true\n"
#define BY_ARRIVAL "[priority]\nfair_share_weight = 0\nbrevity_weight = 0\nage_weight = 0\nsize_weight = 0\n"

static unsigned seed, turn;
static uint64_t dice;
static int64_t set_back_ms;
static const char *configuration;

#define ensure(condition)                                                                                    \
	do {                                                                                                 \
		if (!(condition))                                                                            \
			fail_msg("%s (SEED=%u, turn %u)", #condition, seed, turn);                           \
	} while (0)

static unsigned roll(unsigned sides)
{
	return random_below(&dice, sides);
}

#define ANY(...) ((const char *[]){ __VA_ARGS__ }[roll(ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })))])

static struct machine *any_machine(void)
{
	return world.machines.items[roll(world.machines.count)];
}

/* Mostly a recent one. */
static void add_job(struct buf *out, bool ranges)
{
	int last = (int)jobs_of(world.cluster)->last_id, id = last - (int)roll(roll(4) ? 6 : last + 1);
	const struct job *job = job_find(jobs_of(world.cluster), id);
	buf_printf(out, "%d", job && job->array ? (int)job->array_id : id < 1 ? 1 : id);
	if (job && job->array && roll(2))
		buf_add_str(out,
			    ranges && roll(2) ? ANY("_[1-2]", "_[2-7]", "_[5,1]") : ANY("_1", "_2", "_3"));
}

static void add_dependency(struct buf *out)
{
	const char *joint = ANY(",", ",", "?");
	buf_add_str(out, "'dependency': '");
	for (unsigned left = 1 + roll(3); left--; buf_add_str(out, left ? joint : "'")) {
		const char *kind = ANY("after:", "afterany:", "afterok:", "afternotok:", "aftercorr:",
				       "aftercorr:", "singleton");
		buf_add_str(out, kind);
		if (strchr(kind, ':'))
			add_job(out, false);
		buf_add_str(out, streq(kind, "after:") && roll(2) ? "+1" : "");
	}
}

static const char *any_shape(void)
{
	return ANY("", "", "'cpus_per_task': 3", "'min_nodes': 2", "'tasks': 7", "'exclusive': true",
		   "'gpus_per_job': 1", "'memory_per_node_mb': 5000", "'min_nodes': 4");
}

static void act(const char *method, const char *fields)
{
	if (getenv("VERBOSE"))
		print_message("%u: %s %s\n", turn, method, fields);
	ask_with(as_user(roll(8) ? ALICE : 0), method,
		 streq(method, "job.submit") ? launch_payload() : (struct span){ 0 }, "{%s}", fields);
}

static void submit_one(void)
{
	AUTO(buf_free) struct buf fields = { 0 };
	buf_printf(&fields, "'name': '%s', 'shape': {%s}, 'mail_types': 'ALL'", ANY("a", "b"), any_shape());
	buf_add_str(&fields, ANY("", "", ", 'array': '1-4'", ", 'array': '1-7', 'throttle': 2",
				 ", 'array': '1-3', 'throttle': 1", ", 'interactive': true",
				 ", 'interactive': true, 'allocation': true, 'detached': true"));
	buf_add_str(&fields, ANY("", "", ", 'held': true", ", 'no_requeue': true", ", 'time_limit_s': 90",
				 ", 'time_limit_s': 200", ", 'time_limit_s': 3000",
				 ", 'time_limit_s': 3000, 'time_min_s': 60, 'partition': 'short'",
				 ", 'kill_on_invalid_dependency': true", ", 'partition': 'short,batch'"));
	if (!roll(6))
		buf_printf(&fields, ", '%s': %lld", ANY("begin_ms", "deadline_ms"),
			   (long long)world.now_ms + 100000);
	if (roll(2)) {
		buf_add_str(&fields, ", ");
		add_dependency(&fields);
	}
	act("job.submit", fields.data);
}

static void command_one(void)
{
	static const char *const commands[][2] = {
		{ "job.hold", "" },
		{ "job.hold", ", 'release': true" },
		{ "job.requeue", "" },
		{ "job.requeue", ", 'hold': true" },
		{ "job.release", "" },
		{ "job.why", "" },
		{ "job.watch", "" },
		{ "job.update", ", 'throttle': 3" },
		{ "job.update", ", 'nice': 5" },
		{ "job.update", ", 'time_limit_s': 30" },
		{ "job.update", ", 'time_limit_s': 250" },
		{ "job.update", ", 'time_limit_s': -1" },
		{ "job.update", ", 'time_change_s': -20" },
		{ "job.update", ", 'shape': {'cpus_per_task': 2}" },
		{ "job.update", ", " },
		{ "step.await", "" },
	};
	const char *const *command = commands[roll(ARRAY_SIZE(commands))];
	AUTO(buf_free) struct buf fields = { 0 };
	buf_add_str(&fields, "'job': '");
	add_job(&fields, true);
	buf_printf(&fields, "'%s", command[1]);
	if (streq(command[1], ", "))
		add_dependency(&fields);
	act(command[0], fields.data);
}

static void cancel_some(void)
{
	AUTO(buf_free) struct buf fields = { 0 };
	buf_printf(&fields, "%s'jobs': ['", roll(5) ? "" : "'signal': 10, ");
	for (unsigned left = 1 + roll(2); left--; buf_add_str(&fields, left ? "', '" : "']")) {
		add_job(&fields, true);
		buf_add_str(&fields, ANY("", "", "", ".0", ".batch"));
	}
	act("job.cancel", fields.data);
}

static const struct known_step *any_running_step(const struct machine *machine)
{
	const struct known_step *step = machine->core.steps.count
						? &machine->core.steps.items[roll(machine->core.steps.count)]
						: NULL;
	return machine->agent_runs && step && !step->result ? step : NULL;
}

static void end_a_step(void)
{
	struct machine *machine = any_machine();
	const struct known_step *step = any_running_step(machine);
	if (step && (step->id.step != STEP_EXTERN || !roll(6)))
		machine_end_step(machine, step->id.job, step->id.step, !roll(4));
}

static void start_a_step(void)
{
	const struct known_step *step = any_running_step(any_machine());
	if (step)
		start_step(as_user(ALICE), step->id.job,
			   ANY("", ", 'overlap': true", ", 'shape': {'tasks': 1}"));
}

static void disturb_a_node(void)
{
	struct machine *machine = any_machine();
	switch (roll(4)) {
	case 0:
		machine_restart(machine);
		break;
	case 1:
		machine_plug(machine, machine->unplugged || roll(2));
		break;
	default:
		machine->slow_prolog = !roll(3);
		if (machine->agent_runs)
			machine_finish_prologs(machine);
	}
}

static void light_the_fuse(void)
{
	world.fuse = 1 + roll(10);
}

static void let_time_pass(void)
{
	world.now_ms += roll(4) ? 40 * SECOND_MS : 11 * MINUTE_MS;
	world_wait(SECOND_MS);
}

static void set_the_clock_back(void)
{
	int64_t by_ms = roll(4) ? 40 * SECOND_MS : 11 * MINUTE_MS;
	world.now_ms -= by_ms;
	set_back_ms += by_ms;
	world_wait(SECOND_MS);
}

static void describe_jobs(struct buf *out)
{
	VEC_EACH(each, &jobs_of(world.cluster)->all) {
		AUTO(freep) char *label = job_label(*each);
		buf_printf(out, "%s %s %d ", label, job_state_names[(*each)->state], (*each)->held);
		depend_format(*each, out);
		buf_add_str(out, "\n");
	}
}

/* A reload works everything out afresh, so whatever it changes had been missed. */
static void check_reload(void)
{
	AUTO(buf_free) struct buf before = { 0 };
	AUTO(buf_free) struct buf after = { 0 };
	world.fuse = 0;
	/* With weights, time alone reorders the queue, and that may wait for the next review. */
	jobs_of(world.cluster)->sched->changed |= !strstr(configuration, BY_ARRIVAL);
	world_wait(SECOND_MS);
	describe_jobs(&before);
	world_configure(configuration);
	describe_jobs(&after);
	for (char *old = before.data, *new = after.data; old &&new;) {
		const char *was = strsep(&old, "\n"), *is = strsep(&new, "\n");
		if (!streq(was, is))
			fail_msg("a reload turned '%s' into '%s' (SEED=%u, turn %u)", was, is, seed, turn);
	}
}

static void check_node(const struct machine *machine)
{
	const struct node *node = node_of(machine);
	struct jobs *jobs = jobs_of(world.cluster);
	struct sched_size held = { 0 }, used = sched_used(jobs->sched, node->id);
	size_t holders = 0;
	VEC_EACH(job, &jobs->all) {
		const struct part *part = job_part(*job, node->id);
		if (!part || part->released)
			continue;
		ensure((*job)->state == STATE_RUNNING || (*job)->state == STATE_COMPLETING);
		ensure((*job)->state == STATE_RUNNING || !machine->link.peer);
		holders++;
		held.cpus += part->share.cpus;
		held.gpus += __builtin_popcountll(part->share.gpus);
		held.memory_mb += part->share.memory_mb;
	}
	ensure(held.cpus == used.cpus && held.gpus == used.gpus && held.memory_mb == used.memory_mb);
	ensure(held.cpus <= node->size.cpus && held.memory_mb <= node->size.memory_mb);
	ensure(holders == jobs_on_node(jobs, node->id)->jobs.count);

	/* Only the latest attempt runs anywhere, so no job runs twice at once. */
	VEC_EACH(step, &machine->core.steps) {
		if (!machine->agent_runs || step->result)
			continue;
		const struct job *job = job_of(step->id.job);
		const struct part *part = job_part(job, node->id);
		ensure(job->attempt == step->id.attempt && part && !part->released);
	}
}

static void check_array(const struct array *array)
{
	uint32_t waiting = 0, running = 0;
	bool seen[TASKS_MAX] = { false };
	VEC_EACH(each, &array->jobs) {
		const struct job *job = *each;
		waiting += job->state == STATE_PENDING ? job->indexes.count : 0;
		running += job->state != STATE_PENDING && !job_ended(job) ? job->indexes.count : 0;
		ensure(job->throttle == array->throttle.most);
		INDEXES_EACH(index, &job->indexes) {
			ensure(!seen[index]);
			seen[index] = true;
		}
	}
	ensure(waiting == array->waiting && running == array->throttle.running);
	ensure(waiting + running == array->unfinished && array->unfinished + array->failed <= array->count);
	ensure(!array->throttle.most || running <= array->throttle.most || array->throttle.most == 3);
}

/* What backfill counts on, and that looking ahead disturbs none of it. */
static void check_ends(void)
{
	struct sched *sched = jobs_of(world.cluster)->sched;
	size_t shares = 0;
	int64_t cpus = 0;
	sched_foresee_all(sched);
	VEC_EACH(each, &jobs_of(world.cluster)->all) {
		const struct job *job = *each;
		int64_t limit_s = job->sched.time_limit_s, end_s = job_run(job)->parts.count && job->sched.run
									   ? sched_run_end_s(job->sched.run)
									   : 0;
		ensure(job->state != STATE_RUNNING ||
		       end_s == (limit_s < 0 ? SCHED_NEVER : job_run(job)->start_ms / SECOND_MS + limit_s));
		ensure(!job->sched.line || job->sched.copies == job->indexes.count);
		VEC_EACH(part, &job_run(job)->parts) {
			shares += !part->released;
			cpus += part->released ? 0 : part->share.cpus;
		}
	}
	VEC_EACH(owner, &sched->owners)
		cpus -= (*owner)->parent ? 0 : (*owner)->cpus;
	VEC_EACH(node, &sched->nodes)
		shares -= node->firm.count + node->lent.count;
	ensure(!shares && !cpus);
}

static void check(void)
{
	check_ends();
	VEC_EACH(machine, &world.machines)
		check_node(*machine);
	VEC_EACH(array, &jobs_of(world.cluster)->arrays)
		check_array(*array);
	VEC_EACH(watch, &jobs_of(world.cluster)->watches)
		ensure(!job_ended(watch->job) && (!watch->wanted_step || watch->job->state != STATE_PENDING));
}

static bool end_all_steps(void)
{
	bool any = false;
	VEC_EACH(machine, &world.machines)
		for (; machine_running_steps(*machine); any = true) {
			const struct known_step *step = any_running_step(*machine);
			if (step)
				machine_end_step(*machine, step->id.job, step->id.step, 0);
		}
	return any;
}

/* Without faults, only jobs that can never start are left, and cancelling those leaves nothing. */
static void settle(void)
{
	world.now_ms += set_back_ms;
	set_back_ms = 0;
	world.fuse = 0;
	VEC_EACH(machine, &world.machines) {
		(*machine)->slow_prolog = false;
		machine_plug(*machine, true);
	}
	do {
		world.now_ms += 2 * MINUTE_MS;
		world_wait(SECOND_MS);
	} while (end_all_steps());
	check_reload();
	const struct jobs *jobs = jobs_of(world.cluster);
	VEC_EACH(job, &jobs->all)
		ensure(job_ended(*job) || (*job)->stuck || sched_wait_of(&(*job)->sched) == WAIT_TOO_LARGE);
	for (int id = (int)jobs->last_id; id > 0; id--)
		if (job_find(jobs, id) && !job_ended(job_of(id)))
			assert_success(admin("job.cancel", "{'jobs': [%d]}", id));
	end_all_steps();
	world.now_ms += 11 * MINUTE_MS;
	world_wait(SECOND_MS);
	check();
	ensure(!jobs->all.count && !jobs->arrays.count && !jobs->watches.count);
}

static void play(void)
{
	static void (*const moves[])(void) = {
		submit_one,   submit_one,     submit_one,     command_one,   command_one,  command_one,
		cancel_some,  end_a_step,     end_a_step,     end_a_step,    end_a_step,   end_a_step,
		start_a_step, disturb_a_node, light_the_fuse, let_time_pass, check_reload, set_the_clock_back,
	};
	static const char *const configurations[] = { PARTITIONS PROLOG, PARTITIONS,
						      PARTITIONS PROLOG BY_ARRIVAL, PARTITIONS BY_ARRIVAL };
	dice = seed;
	configuration = configurations[seed % ARRAY_SIZE(configurations)];
	world_configure(configuration);
	machine_ready("");
	machine_ready("");
	machine_ready("'gpus': [{}, {}]");
	for (turn = 0; turn < TURNS; turn++) {
		moves[roll(ARRAY_SIZE(moves))]();
		world_run();
		check();
	}
	settle();
}

TEST(accounts_stay_true_and_everything_settles)
{
	const char *chosen = getenv("SEED"), *wanted = getenv("SEEDS");
	unsigned first = chosen ? strtoul(chosen, NULL, 10) : 1;
	unsigned count = wanted ? strtoul(wanted, NULL, 10) : chosen ? 1 : 10;
	for (seed = first; seed < first + count; seed++) {
		play();
		world_end(NULL);
		world_begin(NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { WORLD_TEST(accounts_stay_true_and_everything_settles) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
