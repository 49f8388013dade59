/* An OCI archive, or what "docker save" writes: finds the one image in it, and applies its layers. */
#include <openssl/evp.h>

#include "image/import/tree.h"
#include "lib/json.h"
#include "lib/text.h"
#include "lib/units.h"

#define JSON_MAX (16 * MIB)
/* How many indexes may be followed, however they nest. */
#define INDEXES_MAX 256

DEFINE_CLEANUP(EVP_MD_CTX *, EVP_MD_CTX_free)

struct blob {
	const struct tree *tree;
	const struct tree_inode *inode;
	uint64_t offset;
};

static ssize_t blob_read(void *context, char *to, size_t len, struct err *err)
{
	struct blob *blob = context;
	len = part_len(blob->inode->entry.file.size, blob->offset, len);
	int r = tree_read(blob->tree, blob->inode, blob->offset, to, len, err);
	blob->offset += len;
	return r < 0 ? r : (ssize_t)len;
}

static int blob_open(struct tree *archive, const char *path, struct blob *ret, struct err *err)
{
	const struct tree_node *node = tree_find(archive, path, true);
	if (!node || node->inode->entry.kind != ENTRY_FILE)
		return err_set(err, -ENOENT, "the archive lacks %.200s", path);
	*ret = (struct blob){ archive, .inode = node->inode };
	return 0;
}

static int check_digest(struct tree *archive, const char *path, const char *digest, struct err *err)
{
	const EVP_MD *kind = text_after(digest, "sha256:")   ? EVP_sha256()
			     : text_after(digest, "sha512:") ? EVP_sha512()
							     : NULL;
	if (!kind)
		return err_set(err, -ENOTSUP, "expected a SHA-256 or SHA-512 digest, not '%.200s'", digest);
	struct blob blob;
	ssize_t n = blob_open(archive, path, &blob, err);
	if (n < 0)
		return (int)n;
	AUTO(EVP_MD_CTX_freep) EVP_MD_CTX *sum = EVP_MD_CTX_new();
	char data[65536], hex[2 * EVP_MAX_MD_SIZE + 1];
	bool good = sum && EVP_DigestInit(sum, kind);
	while ((n = blob_read(&blob, data, sizeof(data), err)) > 0)
		good = good && EVP_DigestUpdate(sum, data, n);
	if (n < 0)
		return (int)n;
	if (!good || !EVP_DigestFinal(sum, (unsigned char *)data, NULL))
		abort();
	text_hex(hex, data, EVP_MD_get_size(kind));
	return streq(hex, digest + strlen("sha256:"))
		       ? 0
		       : err_set(err, -EBADMSG, "%.200s is damaged: it does not match its digest", path);
}

static int read_json(struct tree *archive, const char *path, json_t **ret, struct err *err)
{
	AUTO(buf_free) struct buf text = { 0 };
	json_error_t error;
	int r = tree_read_file(archive, path, JSON_MAX, &text, err);
	if (r >= 0 && !(*ret = json_loadb(buf_str(&text), text.len, JSON_ALLOW_NUL, &error)))
		return err_set(err, -EBADMSG, "%.200s is not JSON: %s", path, error.text);
	return r;
}

static char *path_of(const json_t *descriptor)
{
	const char *digest = js_str_or_empty(descriptor, "digest");
	int len = (int)strcspn(digest, ":");
	return xasprintf("blobs/%.*s/%s", len, digest, digest + len + (digest[len] != '\0'));
}

static int read_described(struct tree *archive, const json_t *descriptor, json_t **ret, struct err *err)
{
	AUTO(freep) char *path = path_of(descriptor);
	int r = check_digest(archive, path, js_str_or_empty(descriptor, "digest"), err);
	return r < 0 ? r : read_json(archive, path, ret, err);
}

static bool fits_nodes(const json_t *platform)
{
	return streq(js_str(platform, "architecture") ?: "amd64", "amd64") &&
	       streq(js_str(platform, "os") ?: "linux", "linux");
}

/* Puts the manifest of each image for the nodes' platform in @found, under its digest. */
static int find_manifests(struct tree *archive, const json_t *index, json_t *found, int *budget,
			  struct err *err)
{
	if (--*budget < 0)
		return err_set(err, -ELOOP, "it has over %d indexes", INDEXES_MAX);
	size_t i;
	json_t *descriptor;
	json_array_foreach(json_object_get(index, "manifests"), i, descriptor) {
		/* Signatures and attestations are listed too. */
		if (!fits_nodes(json_object_get(descriptor, "platform")) ||
		    js_str(descriptor, "artifactType"))
			continue;
		AUTO_JSON *child = NULL;
		int r = read_described(archive, descriptor, &child, err);
		if (r >= 0 && json_object_get(child, "manifests"))
			r = find_manifests(archive, child, found, budget, err);
		else if (r >= 0)
			json_object_set(found, js_str_or_empty(descriptor, "digest"), child);
		if (r < 0)
			return r;
	}
	return 0;
}

static int expect_one(size_t count, struct err *err)
{
	return count == 1 ? 0
			  : err_set(err, -EINVAL, "it holds %zu images for linux/amd64; expected one", count);
}

/* These two give the image's configuration, and add the paths of its layers to @layers. */

static int plan_oci(struct tree *archive, const json_t *index, json_t **ret_config, json_t *layers,
		    struct err *err)
{
	AUTO_JSON *found = json_object();
	int budget = INDEXES_MAX, r = find_manifests(archive, index, found, &budget, err);
	r = r < 0 ? r : expect_one(json_object_size(found), err);
	if (r < 0)
		return r;
	const json_t *manifest = json_object_iter_value(json_object_iter(found));
	size_t i;
	json_t *layer;
	json_array_foreach(json_object_get(manifest, "layers"), i, layer) {
		AUTO(freep) char *path = path_of(layer);
		r = check_digest(archive, path, js_str_or_empty(layer, "digest"), err);
		if (r < 0)
			return r;
		json_array_append_new(layers, js_text(path));
	}
	return read_described(archive, json_object_get(manifest, "config"), ret_config, err);
}

static int plan_docker(struct tree *archive, json_t **ret_config, json_t *layers, struct err *err)
{
	AUTO_JSON *list = NULL;
	int r = read_json(archive, "manifest.json", &list, err);
	r = r < 0 ? r : expect_one(json_array_size(list), err);
	if (r < 0)
		return r;
	/* The configuration is named by its digest, and has those of the layers. */
	const json_t *manifest = json_array_get(list, 0);
	const char *path = js_str_or_empty(manifest, "Config"), *name = basename(path);
	AUTO(freep) char *digest = xasprintf("sha256:%.64s", text_after(name, "sha256:") ?: name);
	json_array_extend(layers, json_object_get(manifest, "Layers"));
	r = check_digest(archive, path, digest, err);
	return r < 0 ? r : read_json(archive, path, ret_config, err);
}

static int apply_layer(struct tree *archive, const char *path, const char *diff_id, struct tree *system,
		       struct err *err)
{
	struct blob blob;
	char digest[HASH_HEX_SIZE];
	int r = blob_open(archive, path, &blob, err);
	r = r < 0 ? r : tar_read(system, (struct inflow){ blob_read, &blob }, digest, err);
	if (r >= 0 && !streq(digest, text_after(diff_id, "sha256:")))
		return err_set(err, -EBADMSG, "it is damaged: its content does not match its digest");
	return r;
}

bool container_detect(struct tree *archive)
{
	return !tree_find(archive, "boot", false) &&
	       (tree_find(archive, "oci-layout", false) || tree_find(archive, "manifest.json", false));
}

int container_read(struct tree *archive, struct tree *system, struct err *err)
{
	AUTO_JSON *index = NULL;
	AUTO_JSON *config = NULL;
	AUTO_JSON *layers = json_array();
	int r = tree_find(archive, "oci-layout", false) ? read_json(archive, "index.json", &index, err) : 0;
	if (r < 0)
		return r;
	r = json_array_size(json_object_get(index, "manifests"))
		    ? plan_oci(archive, index, &config, layers, err)
		    : plan_docker(archive, &config, layers, err);
	if (r < 0)
		return r;
	if (!fits_nodes(config))
		return err_set(err, -ENOTSUP, "the image is for %.40s/%.40s, and nodes need linux/amd64",
			       js_str_or_empty(config, "os"), js_str_or_empty(config, "architecture"));
	const json_t *diff_ids = json_object_get(json_object_get(config, "rootfs"), "diff_ids");
	if (json_array_size(diff_ids) != json_array_size(layers))
		return err_set(err, -EBADMSG, "it has %zu layers, but its configuration lists %zu",
			       json_array_size(layers), json_array_size(diff_ids));
	for (size_t i = 0; i < json_array_size(layers); i++) {
		r = apply_layer(archive, json_string_value(json_array_get(layers, i)) ?: "",
				json_string_value(json_array_get(diff_ids, i)) ?: "", system, err);
		if (r < 0)
			return err_prefix(err, r, "layer %zu", i + 1);
	}
	return 0;
}
