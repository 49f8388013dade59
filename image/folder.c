/* folder.c - a local folder of objects as a source. */
#include <sys/stat.h>

#include "image/image.h"
#include "lib/file.h"

int image_folder_read(void *folder, const char *object, uint64_t offset, size_t len, struct buf *out,
		      struct err *err)
{
	if (!hash_hex_valid(object))
		return err_set(err, -EINVAL, "an object's name is 64 lower-case hex digits");
	if (len > IMAGE_READ_MAX)
		return err_set(err, -EINVAL, "a read of %zu bytes is over the limit of %d", len,
			       IMAGE_READ_MAX);
	AUTO(freep) char *path = xasprintf("%s/%s", (const char *)folder, object);
	AUTO(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return err_sys(err, "cannot open %s", path);
	if (offset >= (uint64_t)st.st_size)
		return 0;
	if (len > st.st_size - offset)
		len = st.st_size - offset;
	size_t old_len = out->len;
	int r = lseek(fd, offset, SEEK_SET) < 0 ? negative_errno()
						: fd_read_exact(fd, buf_extend(out, len), len);
	if (r < 0) {
		buf_truncate(out, old_len);
		return err_set(err, r, "cannot read %s: %s", path, strerror(-r));
	}
	return 0;
}
