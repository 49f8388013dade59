/* The hwprobe command. */
#include <getopt.h>

#include "hwprobe/hwprobe.h"
#include "lib/file.h"

#define EXIT_USAGE 2

static const char usage[] = "usage: hwprobe [--json] [--root DIR]\n"
			    "\n"
			    "Describes this machine's hardware, and changes nothing.\n"
			    "Disk contents, serial numbers, DIMMs and the BMC need root.\n"
			    "\n"
			    "  --json      print the whole report as JSON\n"
			    "  --root DIR  read a copy of another machine's /sys and /proc\n"
			    "  --version   print the version\n";

static int print_report(const char *root, bool as_json)
{
	AUTO(closedirp) DIR *dir = root ? opendir(root) : NULL;
	if (root && !dir) {
		fprintf(stderr, "hwprobe: cannot open %s: %s\n", root, strerror(errno));
		return EXIT_FAILURE;
	}
	AUTO_JSON *report = hwprobe_run(root);
	AUTO(buf_free) struct buf text = { 0 };
	if (as_json) {
		AUTO(freep) char *json = json_dumps(report, JSON_INDENT(2));
		buf_printf(&text, "%s\n", json);
	} else {
		hwprobe_summary(report, &text);
	}
	int r = fd_write_all(STDOUT_FILENO, text.data, text.len);
	if (r < 0)
		fprintf(stderr, "hwprobe: cannot write the report: %s\n", strerror(-r));
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "root", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	const char *root = NULL;
	bool as_json = false;
	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		switch (option) {
		case 'j':
			as_json = true;
			break;
		case 'r':
			root = optarg;
			break;
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		case 'V':
			puts("hwprobe " DROVER_VERSION);
			return EXIT_SUCCESS;
		default:
			fputs(usage, stderr);
			return EXIT_USAGE;
		}
	}
	if (optind < argc) {
		fprintf(stderr, "hwprobe: unexpected argument '%s'\n%s", argv[optind], usage);
		return EXIT_USAGE;
	}
	return print_report(root, as_json);
}
