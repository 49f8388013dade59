#include "hwprobe/hwprobe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "hwprobe/probe.h"
#include "lib/text.h"
#include "lib/units.h"

#define QUICK_LIMIT_MS (15 * SECOND_MS)
#define SLOW_LIMIT_MS (90 * SECOND_MS)

static const struct subject *const subjects[] = { &platform_subject, &devices_subject, &disks_subject,
						  &raid_subject };

/* Every key is there whatever fails. */
static json_t *empty_report(void)
{
	json_t *report = js_pack("{si}", "format", HWPROBE_FORMAT);
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		json_object_update_new(report, subjects[i]->empty());
	json_object_set_new(report, "errors", json_object());
	return report;
}

static bool is_our_root(int fd)
{
	struct stat theirs, ours;
	return fstat(fd, &theirs) == 0 && stat("/", &ours) == 0 && theirs.st_dev == ours.st_dev &&
	       theirs.st_ino == ours.st_ino;
}

static int run_section(struct probe *probe, const struct section *section, struct err *err)
{
	if (section->live_only && !probe->live)
		return 0;
	if (section->follows_links && probe->unsafe.text[0])
		return err_set(err, -EXDEV, "not probed: %s", probe->unsafe.text);
	return section_isolated(section->run, probe, section->slow ? SLOW_LIMIT_MS : QUICK_LIMIT_MS, err);
}

json_t *hwprobe_run(const char *root)
{
	struct probe probe = { .root = root ? root : "/", .live = !root, .report = empty_report() };
	struct err err = { "" };
	AUTO(closep) int root_fd = open(probe.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	probe.root_fd = root_fd;
	if (root_fd < 0)
		err_format_sys(&err, "cannot open %s", probe.root);
	else if (!is_our_root(root_fd))
		tree_check(root_fd, &probe.unsafe);

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		for (const struct section *section = subjects[i]->sections; section->name; section++)
			if (root_fd < 0 || run_section(&probe, section, &err) < 0)
				js_set_text(probe_key(&probe, "errors"), section->name, err.text);
	return probe.report;
}

int hwprobe_from(const char *kind, const struct capture *files, size_t count, json_t **ret_report,
		 struct err *err)
{
	AUTO(buf_free) struct buf known = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		for (const struct parser *parser = subjects[i]->parsers; parser->kind; parser++) {
			buf_printf(&known, "%s%s", known.len ? ", " : "", parser->kind);
			if (strcasecmp(parser->kind, kind) != 0)
				continue;
			AUTO_JSON *report = empty_report();
			int r = parser->run(files, count, report, err);
			if (r >= 0)
				*ret_report = TAKE(report);
			return r;
		}
	return err_set(err, -EINVAL, "unknown kind of output '%s'; expected one of %s", kind,
		       buf_str(&known));
}
