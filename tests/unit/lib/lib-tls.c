/* Who gets through a handshake, and what a certificate is worth afterwards. */
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/tls.h"
#include "tests/unit/unit.h"

DEFINE_CLEANUP(SSL *, SSL_free)

struct holder {
	EVP_PKEY *key;
	X509 *cert;
};

static void holder_free(struct holder *holder)
{
	EVP_PKEY_free(holder->key);
	X509_free(holder->cert);
}

/* Self-signed without an @issuer. */
static struct holder holder_new(enum cert_use use, const struct holder *issuer)
{
	static const char *const names[] = {
		[CERT_ROOT] = "root", [CERT_HEADNODE] = "head", [CERT_NODE] = "node"
	};
	EVP_PKEY *key = tls_key_new();
	return (struct holder){ key, tls_cert_new(use, names[use], key, issuer ? issuer->cert : NULL,
						  issuer ? issuer->key : key) };
}

/* A machine that has not enrolled dials @server, which shows @chain beside its own certificate. */
static bool connects(const struct holder *server, X509 *chain, const struct holder *pinned)
{
	char pin[HASH_HEX_SIZE];
	tls_key_hash(pinned->key, pin);
	AUTO(holder_free) struct holder client = holder_new(CERT_NODE, NULL);
	AUTO(SSL_CTX_freep) SSL_CTX *answering = tls_server_new(server->cert, server->key, chain);
	AUTO(SSL_CTX_freep) SSL_CTX *dialling = tls_client_new(client.cert, client.key, pin);
	int fds[2] = { -1, -1 };
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
	AUTO(closep) int near = fds[0], far = fds[1];
	AUTO(SSL_freep) SSL *agent = SSL_new(dialling), *head = SSL_new(answering);
	assert_true(SSL_set_fd(agent, near) && SSL_set_fd(head, far));
	for (int turn = 0; turn < 3; turn++) {
		SSL_connect(agent);
		SSL_accept(head);
	}
	if (!SSL_is_init_finished(agent)) {
		assert_int_equal(SSL_get_verify_result(agent), X509_V_ERR_CERT_UNTRUSTED);
		return false;
	}
	assert_int_equal(SSL_version(head), TLS1_3_VERSION);
	assert_int_equal(X509_cmp(SSL_get0_peer_certificate(head), client.cert), 0);
	return true;
}

TEST(an_agent_talks_to_the_head_node_under_its_pin_only)
{
	AUTO(holder_free)
	struct holder root = holder_new(CERT_ROOT, NULL), other = holder_new(CERT_ROOT, NULL);
	AUTO(holder_free) struct holder head = holder_new(CERT_HEADNODE, &root);
	assert_true(connects(&head, root.cert, &root));
	assert_false(connects(&head, root.cert, &other));
}

TEST(showing_the_real_root_does_not_help_another_clusters_head_node)
{
	AUTO(holder_free)
	struct holder root = holder_new(CERT_ROOT, NULL), other = holder_new(CERT_ROOT, NULL);
	AUTO(holder_free) struct holder head = holder_new(CERT_HEADNODE, &other);
	AUTO(X509_freep) X509 *forged = tls_cert_new(CERT_ROOT, "root", root.key, NULL, other.key);
	assert_false(connects(&head, root.cert, &root));
	assert_false(connects(&head, forged, &root));
}

TEST(a_node_cannot_pose_as_the_head_node_nor_sign_for_one)
{
	AUTO(holder_free) struct holder root = holder_new(CERT_ROOT, NULL);
	AUTO(holder_free) struct holder node = holder_new(CERT_NODE, &root);
	AUTO(holder_free) struct holder head = holder_new(CERT_HEADNODE, &node);
	assert_false(connects(&node, root.cert, &root));
	assert_false(connects(&head, root.cert, &root));
}

TEST(only_the_root_makes_a_node_certificate)
{
	AUTO(holder_free) struct holder root = holder_new(CERT_ROOT, NULL), own = holder_new(CERT_NODE, NULL);
	AUTO(holder_free)
	struct holder node = holder_new(CERT_NODE, &root), head = holder_new(CERT_HEADNODE, &root);
	AUTO(buf_free) struct buf pem = { 0 };
	tls_cert_to_pem(node.cert, &pem);
	AUTO(X509_freep) X509 *read = tls_cert_from_pem(pem.data);
	assert_true(tls_cert_valid(read, root.cert, CERT_NODE));
	assert_false(tls_cert_valid(own.cert, root.cert, CERT_NODE));
	assert_false(tls_cert_valid(head.cert, root.cert, CERT_NODE));
	assert_null(tls_cert_from_pem("no certificate"));
}

TEST(a_key_file_is_made_once_and_refused_if_exposed_or_damaged)
{
	char folder[] = "/tmp/drover-tls-test.XXXXXX";
	assert_non_null(mkdtemp(folder));
	AUTO(freep) char *path = xasprintf("%s/key", folder);
	AUTO(EVP_PKEY_freep) EVP_PKEY *first = NULL, *second = NULL, *none = NULL;
	assert_int_equal(tls_key_load_or_create(path, &first, NULL), 0);
	assert_int_equal(tls_key_load_or_create(path, &second, NULL), 0);
	assert_int_equal(EVP_PKEY_eq(first, second), 1);
	assert_int_equal(truncate(path, 40), 0);
	assert_int_equal(tls_key_load_or_create(path, &none, NULL), -EBADMSG);
	assert_int_equal(chmod(path, 0640), 0);
	assert_int_equal(tls_key_load_or_create(path, &none, NULL), -EPERM);
	assert_true(unlink(path) == 0 && rmdir(folder) == 0);
}

int main(void)
{
	tls_start();
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_agent_talks_to_the_head_node_under_its_pin_only),
		cmocka_unit_test(showing_the_real_root_does_not_help_another_clusters_head_node),
		cmocka_unit_test(a_node_cannot_pose_as_the_head_node_nor_sign_for_one),
		cmocka_unit_test(only_the_root_makes_a_node_certificate),
		cmocka_unit_test(a_key_file_is_made_once_and_refused_if_exposed_or_damaged),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
