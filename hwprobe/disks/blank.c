/* Whether a disk holds anything. Every doubt counts against "blank". */
#include <blkid/blkid.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "hwprobe/disks/block.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

#define END_BYTES MIB
#define MAX_SIGNATURES 16

DEFINE_CLEANUP(blkid_probe, blkid_free_probe)

static int unreadable(int code, struct err *err)
{
	/* That code means "holds data" to our callers. */
	return err_set(err, code == -EEXIST ? -EIO : code, "cannot be read: %s", strerror(-code));
}

static int64_t size_of(int fd)
{
	struct stat st;
	uint64_t bytes;
	if (fstat(fd, &st) < 0)
		return negative_errno();
	if (S_ISREG(st.st_mode))
		return st.st_size;
	if (!S_ISBLK(st.st_mode))
		return -ENOTBLK;
	return ioctl(fd, BLKGETSIZE64, &bytes) < 0 ? negative_errno() : (int64_t)bytes;
}

static const char *article(const char *type)
{
	bool vowel = strchr("aeio", type[0]) || streq(type, "xfs") || streq(type, "ntfs") ||
		     text_after(type, "LVM");
	return vowel ? "an" : "a";
}

/* Notes what the probe has just found. The first finding is the one that @err names. */
static void note_signature(blkid_probe probe, json_t *signatures, struct err *err)
{
	const char *type = "unknown", *noun = "signature";
	if (blkid_probe_lookup_value(probe, "TYPE", &type, NULL) < 0 &&
	    blkid_probe_lookup_value(probe, "PTTYPE", &type, NULL) == 0)
		noun = "partition table";
	if (!json_array_size(signatures))
		err_format(err, "%s %s %s", article(type), type, noun);
	json_array_append_new(signatures, js_text(type));
}

static int check_signatures(int fd, json_t *signatures, struct err *err)
{
	AUTO(blkid_free_probep) blkid_probe probe = blkid_new_probe();
	errno = 0;
	if (!probe || blkid_probe_set_device(probe, fd, 0, 0) < 0)
		return unreadable(negative_errno(), err);
	/* A damaged file system, or a GPT that lost its protective MBR, is still somebody's data. */
	blkid_probe_enable_superblocks(probe, true);
	blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_BADCSUM);
	blkid_probe_enable_partitions(probe, true);
	blkid_probe_set_partitions_flags(probe, BLKID_PARTS_FORCE_GPT);

	int r;
	while ((r = blkid_do_probe(probe)) == 0 && json_array_size(signatures) < MAX_SIGNATURES)
		note_signature(probe, signatures, err);
	if (json_array_size(signatures))
		return -EEXIST;
	return r > 0 ? 0 : unreadable(negative_errno(), err);
}

static int check_zero(int fd, int64_t offset, size_t len, const char *which, struct err *err)
{
	AUTO(freep) char *bytes = xrealloc(NULL, len);
	int r = lseek(fd, offset, SEEK_SET) < 0 ? negative_errno() : fd_read_exact(fd, bytes, len);
	if (r < 0)
		return unreadable(r, err);
	if (bytes[0] || memcmp(bytes, bytes + 1, len - 1) != 0)
		return err_set(err, -EEXIST, "data in its %s MiB", which);
	return 0;
}

int block_contents(int fd, json_t *signatures, struct err *err)
{
	int64_t size = size_of(fd);
	if (size <= 0)
		return unreadable(size ? (int)size : -ENOMEDIUM, err);
	int64_t len = size < END_BYTES ? size : END_BYTES;
	off_t offset = lseek(fd, 0, SEEK_CUR);

	/* Signatures come first because they say more. */
	int r = check_signatures(fd, signatures, err);
	if (r == 0)
		r = check_zero(fd, 0, len, "first", err);
	if (r == 0)
		r = check_zero(fd, size - len, len, "last", err);
	if (lseek(fd, offset, SEEK_SET) < 0 && r == 0)
		return unreadable(negative_errno(), err);
	return r;
}

int disk_check_blank(int fd, struct err *err)
{
	struct err phrase;
	AUTO_JSON *signatures = json_array();
	int r = block_contents(fd, signatures, &phrase);
	if (r == -EEXIST)
		return err_set(err, r, "the disk is not blank: it has %s", phrase.text);
	return r < 0 ? err_set(err, r, "the disk %s", phrase.text) : 0;
}
