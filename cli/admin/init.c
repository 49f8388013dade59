/* drover init: checks that an interface is safe to serve DHCP on, and writes the configuration. */
#include <libgen.h>

#include "cli/admin/admin.h"
#include "cli/admin/survey.h"
#include "lib/file.h"

#define LONGEST_PREFIX 28

static int check(const struct invocation *in, const char *path, struct survey *survey, struct err *err)
{
	const char *interface = in->options[OPT_INTERFACE];
	if (access(path, F_OK) == 0)
		return err_set(err, -EEXIST, "%s exists already; edit it, or move it away first", path);
	int r = survey_interface(interface, survey, err);
	if (r < 0)
		return r;
	if (survey->has_default_route && !in->options[OPT_ALLOW_DEFAULT_ROUTE])
		return err_set(err, -EPERM,
			       "%s carries the default route, so it is probably the site's network, where "
			       "Drover would "
			       "netboot other people's machines; --allow-default-route takes it anyway",
			       interface);
	if (survey->subnet.prefix < 8 || survey->subnet.prefix > LONGEST_PREFIX)
		return err_set(err, -ERANGE,
			       "%s has a /%d address; expected /8 to /%d, to leave room for nodes", interface,
			       survey->subnet.prefix, LONGEST_PREFIX);
	if (in->options[OPT_ALLOW_OTHER_DHCP])
		return 0;
	printf("Listening for other DHCP servers on %s.\n", interface);
	fflush(stdout);
	r = survey_dhcp(interface, err);
	return r < 0 ? err_set(err, r, "%s; --allow-other-dhcp takes the interface anyway", err->text) : 0;
}

/* Half of the subnet for nodes and a quarter for the pool. The last quarter is left for BMCs and switches. */
static void compose(const char *interface, const char *domain, struct subnet subnet, struct buf *out)
{
	uint32_t quarter = (uint32_t)1 << (30 - subnet.prefix), middle = subnet.base + 2 * quarter;
	buf_printf(out,
		   "# Drover's head node. docs/configuration.md lists every key.\n"
		   "[network]\n"
		   "interface = %s\n"
		   "subnet = %s/%d\n"
		   "# Lent by DHCP to machines that have not enrolled.\n"
		   "pool = %s-%s\n"
		   "# Each node keeps one of these.\n"
		   "addresses = %s-%s\n"
		   "domain = %s\n",
		   interface, format_address(subnet.base).s, subnet.prefix, format_address(middle).s,
		   format_address(middle + quarter - 1).s, format_address(subnet.base + 1).s,
		   format_address(middle - 1).s, domain);
}

int verb_init(const struct invocation *in, struct err *err)
{
	const char *path = in->options[OPT_CONFIG] ? in->options[OPT_CONFIG] : DEFAULT_CONFIG_FILE;
	const char *domain = in->options[OPT_DOMAIN] ? in->options[OPT_DOMAIN] : "cluster.internal";
	if (!domain_valid(domain))
		return err_set(err, -EINVAL,
			       "--domain: expected a domain name such as cluster.internal, not '%s'", domain);
	struct survey survey;
	int r = check(in, path, &survey, err);
	if (r < 0)
		return r;

	AUTO(buf_free) struct buf text = { 0 };
	AUTO(freep) char *folder = xstrdup(path);
	compose(in->options[OPT_INTERFACE], domain, survey.subnet, &text);
	r = file_make_dirs(dirname(folder), 0755, err);
	r = r < 0 ? r : file_replace(AT_FDCWD, path, buf_span(&text), 0644, FILE_DURABLE, err);
	if (r >= 0)
		printf("Wrote %s. Once drover-headnode runs, it erases and installs every machine with blank "
		       "disks\n"
		       "that netboots on %s.\n",
		       path, in->options[OPT_INTERFACE]);
	return r;
}
