/*
 * An ATA disk's SMART data.
 *
 * libatasmart interprets the data but does not fetch it. It would switch SMART on, where a probe should
 * change nothing, and it gives up on a disk whose sense data has not one exact form, as with QEMU's AHCI.
 */
#include <stddef.h> /* atasmart.h needs it */

#include <atasmart.h>
#include <scsi/sg.h>
#include <sys/ioctl.h>

#include "hwprobe/disks/disks.h"
#include "hwprobe/disks/smart.h"
#include "lib/units.h"

#define PAGE_BYTES 512
#define TIMEOUT_MS 10000
#define ZERO_CELSIUS_MK 273150

/* In SCSI's "ATA information" page, which only ATA disks have. */
#define AT_IDENTIFY 60
#define AT_ENABLED_FEATURES (AT_IDENTIFY + 2 * 85)
#define FEATURE_SMART 0x01

/* Both only read. */
enum smart_command {
	SMART_READ_DATA = 0xd0,
	SMART_RETURN_STATUS = 0xda,
};

DEFINE_CLEANUP(SkDisk *, sk_disk_free)

static int load(struct span blob, SkDisk **ret_disk, struct err *err)
{
	if (!blob.len)
		return err_set(err, -EBADMSG, "the SMART data is empty");
	if (sk_disk_open(NULL, ret_disk) < 0 || sk_disk_set_blob(*ret_disk, blob.data, blob.len) < 0)
		return err_set(err, -EBADMSG,
			       "the SMART data is cut short, damaged or not a blob of skdump's");
	return 0;
}

static void read_health(SkDisk *ata, json_t *smart)
{
	SkBool passed;
	uint64_t value;
	if (sk_disk_smart_status(ata, &passed) == 0)
		js_set_bool(smart, "passed", passed);
	if (sk_disk_smart_get_bad(ata, &value) == 0)
		js_set_int(smart, "bad_sectors", (int64_t)value);
	if (sk_disk_smart_get_temperature(ata, &value) == 0)
		js_set_int(smart, "temperature_c", ((int64_t)value - ZERO_CELSIUS_MK) / 1000);
	if (sk_disk_smart_get_power_on(ata, &value) == 0)
		js_set_int(smart, "power_on_hours", (int64_t)(value / SECOND_MS / 3600));
}

int smart_parse_blob(struct span blob, json_t *smart, struct err *err)
{
	AUTO(sk_disk_freep) SkDisk *ata = NULL;
	int r = load(blob, &ata, err);
	if (r == 0)
		read_health(ata, smart);
	return r;
}

static int add_saved_disk(struct span blob, json_t *disks, struct err *err)
{
	AUTO(sk_disk_freep) SkDisk *ata = NULL;
	int r = load(blob, &ata, err);
	if (r < 0)
		return r;
	/* A blob that was cut between two parts is well formed. */
	const SkIdentifyParsedData *id;
	const SkSmartParsedData *attributes;
	if (sk_disk_identify_parse(ata, &id) < 0 || sk_disk_smart_parse(ata, &attributes) < 0)
		return err_set(err, -EBADMSG, "the SMART data is cut short: it has no attributes");

	json_t *disk = disk_new(), *smart = json_object_get(disk, "smart");
	js_set_text(disk, "model", *id->model ? id->model : NULL);
	js_set_text(disk, "serial", id_is_placeholder(id->serial) ? NULL : id->serial);
	js_set_text(smart, "source", "ata");
	read_health(ata, smart);
	json_array_append_new(disks, disk);
	return 0;
}

int parse_atasmart(const struct capture *files, size_t count, json_t *report, struct err *err)
{
	for (size_t i = 0; i < count; i++) {
		int r = add_saved_disk(files[i].bytes, json_object_get(report, "disks"), err);
		if (r < 0)
			return err_prefix(err, r, "%s", files[i].name);
	}
	return 0;
}

int smart_parse_status(const uint8_t sense[SMART_SENSE_BYTES])
{
	/* The verdict is in the LBA's middle and high bytes, whose place depends on the format. */
	int format = sense[0] & 0x7f, verdict = 0;
	if (format == 0x72 && sense[8] == 0x09)
		verdict = sense[17] << 8 | sense[19];
	else if (format == 0x70)
		verdict = sense[10] << 8 | sense[11];
	return verdict == 0x4fc2 ? 1 : verdict == 0xf42c ? 0 : -EBADMSG;
}

/* Sends @command by ATA PASS-THROUGH (16). It gives a page if @page is set, and otherwise sense data. */
static int send_command(int fd, enum smart_command command, void *page, uint8_t sense[SMART_SENSE_BYTES])
{
	uint8_t cdb[16] = {
		[0] = 0x85,
		[1] = page ? 4 << 1 : 3 << 1, /* PIO in, or no data */
		[2] = page ? 0x0e : 0x20,     /* count in sectors from the disk, or return the registers */
		[4] = command,
		[6] = page ? 1 : 0,
		[10] = 0x4f, /* with the next, the key that SMART commands need */
		[12] = 0xc2,
		[14] = 0xb0, /* SMART */
	};
	struct sg_io_hdr io = {
		.interface_id = 'S',
		.cmdp = cdb,
		.cmd_len = sizeof(cdb),
		.dxfer_direction = page ? SG_DXFER_FROM_DEV : SG_DXFER_NONE,
		.dxferp = page,
		.dxfer_len = page ? PAGE_BYTES : 0,
		.sbp = sense,
		.mx_sb_len = SMART_SENSE_BYTES,
		.timeout = TIMEOUT_MS,
	};
	if (ioctl(fd, SG_IO, &io) < 0)
		return negative_errno();
	return io.host_status || (page && io.status) ? -EIO : 0;
}

static void add_part(struct buf *blob, const char *tag, const void *data, uint32_t len)
{
	buf_add_str(blob, tag);
	buf_add_u32(blob, len);
	buf_add(blob, data, len);
}

static int fetch_status(int fd, struct buf *blob)
{
	uint8_t sense[SMART_SENSE_BYTES] = { 0 };
	int r = send_command(fd, SMART_RETURN_STATUS, NULL, sense);
	if (r == 0)
		r = smart_parse_status(sense);
	if (r >= 0)
		add_part(blob, "SMST", (uint8_t[]){ 0, 0, 0, r }, 4);
	return r;
}

static int fetch_attributes(int fd, struct buf *blob)
{
	uint8_t page[PAGE_BYTES] = { 0 }, sense[SMART_SENSE_BYTES];
	int r = send_command(fd, SMART_READ_DATA, page, sense);
	if (r == 0)
		add_part(blob, "SMDT", page, sizeof(page));
	return r;
}

int smart_ask_ata(int root_fd, json_t *disk, struct err *err)
{
	const char *name = js_str_or_empty(disk, "name");
	AUTO(buf_free) struct buf page = { 0 };
	if (sysfs_read(root_fd, &page, "sys/block/%s/device/vpd_pg89", name) < 0 ||
	    page.len < AT_IDENTIFY + PAGE_BYTES || !(page.data[AT_ENABLED_FEATURES] & FEATURE_SMART))
		return 0;
	AUTO(closep) int fd = disk_open_listed(root_fd, disk, name, err);
	if (fd < 0)
		return fd;
	json_t *smart = json_object_get(disk, "smart");
	js_set_text(smart, "source", "ata");

	/* Either answer is worth having without the other. */
	AUTO(buf_free) struct buf blob = { 0 };
	add_part(&blob, "IDFY", page.data + AT_IDENTIFY, PAGE_BYTES);
	int status = fetch_status(fd, &blob);
	int attributes = fetch_attributes(fd, &blob);
	int r = smart_parse_blob(buf_span(&blob), smart, err);
	if (status < 0)
		return err_set(err, status, "cannot read its SMART status: %s", strerror(-status));
	if (attributes < 0)
		return err_set(err, attributes, "cannot read its SMART attributes: %s",
			       strerror(-attributes));
	return r;
}
