/* The output of "lspci -x", with any number of -x and -v. */
#include <sys/mman.h>
#include <sys/param.h>

#include "hwprobe/devices/devices.h"
#include "hwprobe/devices/pci.h"
#include "hwprobe/devices/pcie.h"
#include "lib/file.h"

#define LINE_BYTES 200
#define HEADER_BYTES 64
#define CARDBUS_HEADER_BYTES 128

/* libpci refuses a long line even where it would ignore the words, so those are cut. */
static int write_lines(int fd, struct span text, struct err *err)
{
	AUTO(buf_free) struct buf lines = { 0 };
	const char *line = text.data, *stop = text.data + text.len;
	for (const char *end; line < stop; line = end + 1) {
		end = memchr(line, '\n', stop - line);
		/* Only a whole row of 16 bytes may do without its newline. */
		if (!end && stop - line - strcspn(line, ":") != strlen(":") + 16 * strlen(" 00"))
			return err_set(err, -EBADMSG, "cut short in the middle of a line, or not a dump");
		end = end ? end : stop;
		buf_add(&lines, line, strnlen(line, MIN(end - line, LINE_BYTES)));
		buf_add_str(&lines, "\n");
	}
	int r = fd_write_all(fd, buf_str(&lines), lines.len);
	return r < 0 ? err_set(err, r, "cannot copy it: %s", strerror(-r)) : 0;
}

static bool has_bytes(struct pci_dev *dev, int count)
{
	unsigned char last;
	return pci_read_block(dev, count - 1, &last, 1);
}

/* lspci writes one of a few sizes. The extended space is not used here, and people trim it. */
static bool is_whole(struct pci_dev *dev)
{
	return has_bytes(dev, PCI_CONFIG_BYTES) ||
	       (has_bytes(dev, HEADER_BYTES) && !has_bytes(dev, HEADER_BYTES + 1)) ||
	       (has_bytes(dev, CARDBUS_HEADER_BYTES) && !has_bytes(dev, CARDBUS_HEADER_BYTES + 1));
}

static int read_dump(struct span text, json_t *report, struct err *err)
{
	AUTO(closep) int fd = memfd_create("pci-dump", MFD_CLOEXEC);
	if (fd < 0)
		return err_sys(err, "cannot copy it");
	AUTO(freep) char *path = xasprintf("/proc/self/fd/%d", fd);
	AUTO(bus_free) struct bus bus = { 0 };
	int r = write_lines(fd, text, err);
	if (r >= 0)
		r = bus_scan_dump(&bus, path, err);
	if (r < 0)
		return r;
	if (!bus.devices.count)
		return err_set(err, -EBADMSG, "no PCI device found; expected the output of 'lspci -xxx'");
	VEC_EACH(dev, &bus.devices)
		if (!is_whole(*dev))
			return err_set(err, -EBADMSG,
				       "the registers of %02x:%02x.%d are missing or cut short; expected the "
				       "output of 'lspci -xxx'",
				       (*dev)->bus, (*dev)->dev, (*dev)->func);
	pci_report_devices(NULL, &bus, report);
	return 0;
}

int parse_pci_dump(const struct capture *files, size_t count, json_t *report, struct err *err)
{
	for (size_t i = 0; i < count; i++) {
		int r = read_dump(files[i].bytes, report, err);
		if (r < 0)
			return err_prefix(err, r, "%s", files[i].name);
	}
	return 0;
}
