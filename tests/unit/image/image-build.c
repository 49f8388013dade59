/* What survives the trip from a tree through an image to another tree. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "image/manifest.h"
#include "tests/unit/image/scratch.h"

/* user::r--, user:1234:r--, group::r--, mask::r--, other::--- */
static const char acl[44] = "\2\0\0\0"
			    "\1\0\4\0\377\377\377\377"
			    "\2\0\4\0\322\4\0\0"
			    "\4\0\4\0\377\377\377\377"
			    "\20\0\4\0\377\377\377\377"
			    "\40\0\0\0\377\377\377\377";

static void set_xattr(const char *path, const char *name, const void *value, size_t len)
{
	int r = lsetxattr(path, name, value, len, 0);
	if (r < 0 && (errno == ENOTSUP || errno == EPERM))
		skip();
	assert_done(r);
}

static void assert_xattr(const char *path, const char *name, const void *value, size_t len)
{
	char got[256];
	assert_int_equal(lgetxattr(path, name, got, sizeof(got)), len);
	assert_memory_equal(got, value, len);
}

static void set_mtime(const char *path, time_t seconds, long nanoseconds)
{
	const struct timespec times[2] = { { seconds, nanoseconds }, { seconds, nanoseconds } };
	assert_done(utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW));
}

TEST(files_of_every_size_and_name_survive)
{
	put("tree/a/empty", "");
	put("tree/a-b", "sorts between a and a/ in plain byte order");
	put("tree/\377\n\1 */\200", "odd");
	put_noise("tree/exact", MIB, 1);
	put_noise("tree/large", 5 * MIB + 1, 2);
	assert_ok(round_trip());
	assert_text("root/a/empty", "");
	assert_same_bytes("root/a-b", "tree/a-b");
	assert_text("root/\377\n\1 */\200", "odd");
	assert_same_bytes("root/exact", "tree/exact");
	assert_same_bytes("root/large", "tree/large");
}

TEST(modes_times_and_links_survive_any_umask)
{
	put("tree/dir/su", "x");
	put("tree/dir/plain", "y");
	assert_done(chmod("tree/dir/su", 04755));
	assert_done(chmod("tree/dir", 03775));
	assert_done(link("tree/dir/su", "tree/twin"));
	assert_done(symlink("../no/such", "tree/link"));
	assert_done(mkfifo("tree/fifo", 0640));
	assert_done(mknod("tree/socket", S_IFSOCK | 0600, 0));
	set_mtime("tree/dir/su", 1000, 123456789);
	set_mtime("tree/dir", -5, 0);
	set_mtime("tree/link", 3000, 0);
	umask(077);
	assert_ok(round_trip());
	assert_int_equal(stat_of("root/dir/su").st_mode, S_IFREG | 04755);
	assert_int_equal(stat_of("root/dir/plain").st_mode, S_IFREG | 0644);
	assert_int_equal(stat_of("root/dir").st_mode, S_IFDIR | 03775);
	assert_int_equal(stat_of("root/fifo").st_mode, S_IFIFO | 0640);
	assert_int_equal(stat_of("root/twin").st_ino, stat_of("root/dir/su").st_ino);
	assert_int_equal(stat_of("root/dir/su").st_mtim.tv_sec, 1000);
	assert_int_equal(stat_of("root/dir/su").st_mtim.tv_nsec, 123456789);
	assert_int_equal(stat_of("root/dir").st_mtim.tv_sec, -5);
	assert_int_equal(stat_of("root/link").st_mtim.tv_sec, 3000);
	assert_link("root/link", "../no/such");
	assert_false(exists("root/socket"));
}

TEST(owners_devices_and_capabilities_survive)
{
	static const char net_raw[20] = "\1\0\0\2\0\40";
	if (mknod("tree/char", S_IFCHR | 0640, makedev(240, 70000)) < 0)
		skip();
	assert_done(mknod("tree/block", S_IFBLK | 0600, makedev(241, 5)));
	assert_done(symlink("ping", "tree/link"));
	assert_done(lchown("tree/link", 7, 8));
	put("tree/ping", "x");
	assert_done(chown("tree/ping", 1234, 5678));
	assert_done(chmod("tree/ping", 06755));
	set_xattr("tree/ping", "security.capability", net_raw, sizeof(net_raw));
	set_xattr("tree/link", "trusted.label", "on the link", 11);
	assert_ok(round_trip());
	assert_int_equal(stat_of("root/char").st_mode, S_IFCHR | 0640);
	assert_int_equal(stat_of("root/char").st_rdev, makedev(240, 70000));
	assert_int_equal(stat_of("root/block").st_mode, S_IFBLK | 0600);
	assert_int_equal(stat_of("root/link").st_uid, 7);
	assert_int_equal(stat_of("root/ping").st_uid, 1234);
	assert_int_equal(stat_of("root/ping").st_gid, 5678);
	assert_int_equal(stat_of("root/ping").st_mode, S_IFREG | 06755);
	assert_xattr("root/ping", "security.capability", net_raw, sizeof(net_raw));
	assert_xattr("root/link", "trusted.label", "on the link", 11);
}

TEST(acls_survive_and_are_not_inherited_even_by_a_second_unpack)
{
	put("tree/dir/plain", "x");
	put("tree/dir/marked", "y");
	set_xattr("tree/dir/marked", "user.z", "a\0b", 3);
	set_xattr("tree/dir/marked", "user.empty", "", 0);
	set_xattr("tree/dir/marked", "system.posix_acl_access", acl, sizeof(acl));
	set_xattr("tree/dir", "system.posix_acl_default", acl, sizeof(acl));
	for (int pass = 0; pass < 2; pass++) {
		assert_ok(round_trip());
		assert_xattr("root/dir/marked", "user.z", "a\0b", 3);
		assert_xattr("root/dir/marked", "user.empty", "", 0);
		assert_xattr("root/dir/marked", "system.posix_acl_access", acl, sizeof(acl));
		assert_xattr("root/dir", "system.posix_acl_default", acl, sizeof(acl));
		assert_int_equal(getxattr("root/dir/plain", "system.posix_acl_access", NULL, 0), -1);
	}
}

TEST(sparse_files_stay_sparse_and_dense_ones_dense)
{
	put_bytes("tree/lastlog", "start", 5, 0);
	put_bytes("tree/lastlog", "far", 3, 100 * GIB + 8191);
	assert_done(truncate("tree/lastlog", 200 * GIB));
	AUTO(freep) char *zeros = xcalloc(3, MIB);
	put_bytes("tree/swap", zeros, 3 * MIB, 0);
	put_bytes("tree/swap", "mark", 4, MIB + 5);
	AUTO(image_freep) struct image *image = build("tree");
	assert_in_range(image_disk_bytes(image), 3 * MIB + 16 * KIB, 3 * MIB + 20 * KIB);
	assert_ok(unpack(image, &objects));

	assert_int_equal(stat_of("root/lastlog").st_size, 200 * GIB);
	assert_in_range(stat_of("root/lastlog").st_blocks * 512, 1, 64 * KIB);
	char got[5];
	AUTO(closep) int fd = open("root/lastlog", O_RDONLY | O_CLOEXEC);
	assert_int_equal(pread(fd, got, 5, 100 * GIB + 8190), 5);
	assert_memory_equal(got, "\0far\0", 5);
	assert_same_bytes("root/swap", "tree/swap");
	assert_true(stat_of("root/swap").st_blocks * 512 >= 3 * MIB);
}

TEST(identical_content_is_stored_once)
{
	put_noise("tree/one", 2 * MIB, 1);
	put_noise("tree/same", 2 * MIB, 1);
	put_noise("tree/same-start", MIB + 10, 1);
	AUTO(image_freep) struct image *image = build("tree");
	assert_int_equal(image_entry_count(image), 4);
	assert_int_equal(image->pieces.count, 6);
	assert_int_equal(image->frames.count, 3);
}

TEST(an_unpacked_tree_has_the_id_of_its_image)
{
	put("tree/z", "made first");
	put("tree/a/b", "made second");
	assert_done(link("tree/z", "tree/a/z"));
	assert_ok(round_trip());
	char id[HASH_HEX_SIZE], again[HASH_HEX_SIZE];
	assert_ok(image_build("tree", "objects", IMAGE_OWNED_AS_FOUND, id, &err));
	assert_ok(image_build("root", "new/folder", IMAGE_OWNED_AS_FOUND, again, &err));
	assert_string_equal(id, again);
	assert_int_equal(stat_of("new/folder").st_mode, S_IFDIR | 0700);
}

TEST(mounts_are_not_entered)
{
	put("tree/kept/file", "x");
	put("tree/bound/hidden", "x");
	put("tree/tmpfs/hidden", "x");
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		skip();
	assert_done(mount("tree/kept", "tree/bound", NULL, MS_BIND, NULL));
	assert_done(mount("none", "tree/tmpfs", "tmpfs", 0, NULL));
	put("tree/tmpfs/file", "x");
	assert_ok(round_trip());
	assert_done(umount("tree/bound"));
	assert_done(umount("tree/tmpfs"));
	assert_text("root/kept/file", "x");
	assert_done(rmdir("root/bound"));
	assert_done(rmdir("root/tmpfs"));
}

TEST(a_missing_tree_or_a_store_inside_the_tree_is_refused)
{
	char id[HASH_HEX_SIZE];
	assert_int_equal(image_build("nothing", "objects", IMAGE_OWNED_AS_FOUND, id, &err), -ENOENT);
	assert_string_equal(err.text, "cannot open the tree nothing: No such file or directory");
	assert_int_equal(image_build("tree", "tree/store", IMAGE_OWNED_AS_FOUND, id, &err), -EINVAL);
	assert_contains(err.text, "tree/store: the image would be stored inside itself");
}

TEST(a_folder_serves_ranges_of_objects_and_nothing_else)
{
	char name[HASH_HEX_SIZE];
	hash_hex("0123456789", 10, name);
	AUTO(buf_free) struct buf out = { 0 };
	assert_int_equal(objects.read(objects_folder, name, 0, 1, &out, &err), -ENOENT);
	AUTO(freep) char *path = xasprintf("objects/%s", name);
	put(path, "0123456789");
	put("tree/file", "secret");
	assert_ok(objects.read(objects_folder, name, 2, 3, &out, &err));
	assert_ok(objects.read(objects_folder, name, 8, IMAGE_READ_MAX, &out, &err));
	assert_ok(objects.read(objects_folder, name, UINT64_MAX, 5, &out, &err));
	assert_int_equal(objects.read(objects_folder, name, 0, IMAGE_READ_MAX + 1, &out, &err), -EINVAL);
	assert_int_equal(objects.read(objects_folder, "../tree/file", 0, 6, &out, &err), -EINVAL);
	assert_string_equal(buf_str(&out), "23489");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(files_of_every_size_and_name_survive),
		SCRATCH_TEST(modes_times_and_links_survive_any_umask),
		SCRATCH_TEST(owners_devices_and_capabilities_survive),
		SCRATCH_TEST(acls_survive_and_are_not_inherited_even_by_a_second_unpack),
		SCRATCH_TEST(sparse_files_stay_sparse_and_dense_ones_dense),
		SCRATCH_TEST(identical_content_is_stored_once),
		SCRATCH_TEST(an_unpacked_tree_has_the_id_of_its_image),
		SCRATCH_TEST(mounts_are_not_entered),
		SCRATCH_TEST(a_missing_tree_or_a_store_inside_the_tree_is_refused),
		SCRATCH_TEST(a_folder_serves_ranges_of_objects_and_nothing_else),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
