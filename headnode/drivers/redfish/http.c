/* One HTTPS request to one BMC, within limits. */
#include <openssl/ssl.h>

#include "headnode/drivers/redfish/redfish.h"
#include "lib/text.h"
#include "lib/units.h"

#define CONNECT_LIMIT_MS (10 * SECOND_MS) /* with the handshake, at which BMCs are slow */
#define REQUEST_LIMIT_MS (30 * SECOND_MS)
#define CALL_LIMIT_MS (2 * MINUTE_MS)
#define BODY_MAX_MIB 4
#define LINK_MAX 1024
#define HEADER_MAX 4096

DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)

int redfish_start(struct err *err)
{
	CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
	if (code)
		return err_set(err, -EIO, "cannot start libcurl: %s", curl_easy_strerror(code));
	const char *tls = curl_version_info(CURLVERSION_NOW)->ssl_version;
	if (!tls || !text_after(tls, "OpenSSL"))
		return err_set(err, -ENOTSUP, "expected a libcurl that is built with OpenSSL");
	return 0;
}

void redfish_explain(struct redfish *rf, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *text = xvasprintf(fmt, ap);
	va_end(ap);
	AUTO(freep) char *printable = text_printable(text, strnlen(text, 400));
	err_format(&rf->errand->err, "the BMC at %s %s", rf->host.s, printable);
}

/* libcurl calls this before each request, on a new connection or an old one. */
static int check_certificate(void *context, UNUSED char *address, UNUSED char *own_address, UNUSED int port,
			     UNUSED int own_port)
{
	struct redfish *rf = context;
	struct curl_tlssessioninfo *tls = NULL;
	if (curl_easy_getinfo(rf->curl, CURLINFO_TLS_SSL_PTR, &tls) || !tls ||
	    tls->backend != CURLSSLBACKEND_OPENSSL || !tls->internals)
		return CURL_PREREQFUNC_ABORT;
	const X509 *certificate = SSL_get0_peer_certificate(tls->internals);
	unsigned char hash[HASH_BYTES];
	if (!certificate || !X509_digest(certificate, EVP_sha256(), hash, NULL))
		return CURL_PREREQFUNC_ABORT;
	char seen[HASH_HEX_SIZE];
	text_hex(seen, hash, sizeof(hash));
	if (*rf->pin && !streq(seen, rf->pin)) {
		memcpy(rf->other_pin, seen, sizeof(seen));
		return CURL_PREREQFUNC_ABORT;
	}
	memcpy(rf->pin, seen, sizeof(seen));
	return CURL_PREREQFUNC_OK;
}

static size_t receive(char *data, UNUSED size_t one, size_t len, void *context)
{
	struct buf *body = context;
	if (body->len + len > BODY_MAX_MIB * MIB)
		return 0;
	buf_add(body, data, len);
	return len;
}

struct redfish *redfish_enter(void *session, struct bmc_errand *errand)
{
	struct redfish *rf = session;
	rf->errand = errand;
	rf->deadline_ms = clock_monotonic_ms() + CALL_LIMIT_MS;
	return rf;
}

struct redfish *redfish_new(struct bmc_errand *errand)
{
	struct redfish *rf = redfish_enter(xcalloc(1, sizeof(*rf)), errand);
	rf->host = format_address(errand->login.address);
	text_copy(rf->pin, sizeof(rf->pin), errand->login.traits.pin);
	rf->curl = curl_easy_init();
	if (!rf->curl)
		abort();
	return rf;
}

static void reply_free(struct redfish_reply *reply)
{
	json_decref(reply->body);
	free(reply->etag);
	free(reply->location);
	free(reply->token);
	*reply = (struct redfish_reply){ 0 };
}

void redfish_free(struct redfish *rf)
{
	curl_easy_cleanup(rf->curl);
	reply_free(&rf->reply);
	json_decref(rf->root);
	json_decref(rf->systems);
	free(rf->token);
	free(rf->session);
	free(rf->system);
	free(rf->account);
	explicit_bzero(rf->password, sizeof(rf->password));
	free(rf);
}

const char *redfish_path_of(const char *link)
{
	const char *host = text_after(link, "https://") ?: text_after(link, "http://") ?: text_after(link, "//");
	return host ? strchr(host, '/') : *link == '/' ? link : NULL;
}

static int make_url(struct redfish *rf, const char *link, struct buf *url)
{
	buf_printf(url, "https://%s", rf->host.s);
	const char *path = text_after(link, url->data) ?: link;
	if (path != link)
		path = text_after(path, ":443") ?: path;
	if (path[0] != '/' || path[1] == '/' || strlen(path) > LINK_MAX)
		return redfish_fail(rf, BMC_NONSENSE, "gave a link that is not to a path of its own: '%s'",
				    link);
	for (const unsigned char *c = (const unsigned char *)path; *c; c++)
		buf_printf(url, *c <= ' ' || *c > '~' ? "%%%02X" : "%c", *c);
	return 0;
}

static bool fits_header(const char *value)
{
	size_t len = 0;
	while (value && value[len] >= ' ' && value[len] <= '~')
		len++;
	return len && len <= HEADER_MAX && !value[len] && *value != ' ';
}

static void add_header(struct curl_slist **headers, const char *name, const char *value)
{
	AUTO(freep) char *line = xasprintf("%s: %s", name, value);
	*headers = curl_slist_append(*headers, line);
	if (!*headers)
		abort();
}

static char *copy_header(CURL *curl, const char *name)
{
	struct curl_header *header;
	return !curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) && fits_header(header->value)
		       ? xstrdup(header->value)
		       : NULL;
}

static json_t *parse_body(struct buf *text)
{
	const size_t flags = JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
	json_error_t error;
	text_drop_bom(text);
	json_t *body = json_loadb(buf_str(text), text->len, flags, &error);
	/* One byte of Latin-1 in an asset tag must not keep a machine from being switched. */
	if (!body && json_error_code(&error) == json_error_invalid_utf8) {
		for (size_t i = 0; i < text->len; i++)
			text->data[i] = text->data[i] & 0x80 ? '?' : text->data[i];
		body = json_loadb(text->data, text->len, flags, NULL);
	}
	if (json_is_object(body))
		return body;
	json_decref(body);
	return NULL;
}

static void read_reply(struct redfish *rf, struct buf *body)
{
	struct redfish_reply *reply = &rf->reply;
	curl_easy_getinfo(rf->curl, CURLINFO_RESPONSE_CODE, &reply->status);
	reply->body = parse_body(body);
	reply->etag = copy_header(rf->curl, "ETag");
	if (!reply->etag && fits_header(js_str(reply->body, "@odata.etag")))
		reply->etag = xstrdup(js_str(reply->body, "@odata.etag"));
	reply->location = copy_header(rf->curl, "Location");
	reply->token = copy_header(rf->curl, "X-Auth-Token");
	AUTO(freep) char *offer = copy_header(rf->curl, "WWW-Authenticate");
	reply->offers_basic = offer && strcasestr(offer, "Basic");
}

static int explain_failure(struct redfish *rf, CURLcode code, const char *detail)
{
	if (*rf->other_pin)
		return redfish_fail(rf, BMC_OTHER_CERTIFICATE,
				    "has another certificate than the pinned one, and got no password. If "
				    "SHA-256 %s is right, run 'drover bmc forget NODE --certificate'",
				    rf->other_pin);
	switch (code) {
	case CURLE_COULDNT_CONNECT:
		return redfish_fail(rf, BMC_UNREACHABLE,
				    "is unreachable: it takes no connection on port 443");
	case CURLE_OPERATION_TIMEDOUT:
		return redfish_fail(rf, BMC_UNREACHABLE, "is unreachable: it did not answer in time");
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_ABORTED_BY_CALLBACK:
		/* Anything else is a connection that broke during the handshake. */
		if (code != CURLE_SSL_CONNECT_ERROR || (strstr(detail, "routines") && !strstr(detail, "eof")))
			return redfish_fail(
				rf, BMC_NO_CIPHER,
				"has no TLS version and cipher in common with Drover, which needs "
				"TLS 1.2 or later (%s)",
				detail);
		return redfish_fail(rf, BMC_UNREACHABLE, "is unreachable: it hung up");
	case CURLE_GOT_NOTHING:
	case CURLE_RECV_ERROR:
	case CURLE_SEND_ERROR:
	case CURLE_PARTIAL_FILE:
		rf->reply.hung_up = code != CURLE_SEND_ERROR;
		return redfish_fail(rf, BMC_UNREACHABLE, "is unreachable: it hung up");
	case CURLE_WRITE_ERROR:
		return redfish_fail(rf, BMC_NONSENSE, "answered nonsense: more than %d MiB", BODY_MAX_MIB);
	default:
		return redfish_fail(rf, BMC_NONSENSE, "answered nonsense: %s", detail);
	}
}

static void set_rules(struct redfish *rf, int64_t limit_ms)
{
	CURL *curl = rf->curl;
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_MAXCONNECTS, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_LIMIT_MS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)limit_ms);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "drover/" DROVER_VERSION);
	curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	/* BMCs sign their own certificates, so the pin takes the place of these two checks. */
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
	curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
	curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	curl_easy_setopt(curl, CURLOPT_PREREQDATA, rf);
	if (curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, check_certificate))
		abort();
	if (rf->sends_password) {
		curl_easy_setopt(curl, CURLOPT_USERNAME, rf->errand->login.user);
		curl_easy_setopt(curl, CURLOPT_PASSWORD, rf->password);
	}
}

int redfish_exchange(struct redfish *rf, const char *method, const char *link, const json_t *body,
		     const char *if_match)
{
	AUTO(buf_free) struct buf url = { 0 };
	int r = make_url(rf, link, &url);
	reply_free(&rf->reply);
	if (r < 0)
		return r;
	int64_t left_ms = rf->deadline_ms - clock_monotonic_ms();
	if (left_ms <= 0)
		return redfish_fail(rf, BMC_UNREACHABLE, "is too slow: it had not finished after %d s",
				    (int)(CALL_LIMIT_MS / SECOND_MS));

	AUTO(curl_slist_free_allp) struct curl_slist *headers = NULL;
	add_header(&headers, "Accept", "application/json");
	add_header(&headers, "OData-Version", "4.0");
	/* Compression can make ETags weak. */
	if (!redfish_knows(rf, REDFISH_NO_IDENTITY))
		add_header(&headers, "Accept-Encoding", "identity");
	if (rf->token)
		add_header(&headers, "X-Auth-Token", rf->token);
	if (fits_header(if_match))
		add_header(&headers, "If-Match", if_match);

	AUTO(buf_free) struct buf sent = { 0 };
	AUTO(buf_free) struct buf received = { 0 };
	char detail[CURL_ERROR_SIZE] = "";
	set_rules(rf, left_ms < REQUEST_LIMIT_MS ? left_ms : REQUEST_LIMIT_MS);
	if (body) {
		js_dump(body, &sent);
		add_header(&headers, "Content-Type", "application/json");
		curl_easy_setopt(rf->curl, CURLOPT_POSTFIELDS, sent.data);
	}
	/* libcurl repeats a request whose old connection broke, which could press a button twice. */
	curl_easy_setopt(rf->curl, CURLOPT_FRESH_CONNECT, (long)streq(method, "POST"));
	curl_easy_setopt(rf->curl, CURLOPT_URL, url.data);
	curl_easy_setopt(rf->curl, CURLOPT_CUSTOMREQUEST, method);
	curl_easy_setopt(rf->curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(rf->curl, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(rf->curl, CURLOPT_WRITEDATA, &received);
	curl_easy_setopt(rf->curl, CURLOPT_ERRORBUFFER, detail);
	CURLcode code = curl_easy_perform(rf->curl);
	if (code)
		r = explain_failure(rf, code, *detail ? detail : curl_easy_strerror(code));
	else
		read_reply(rf, &received);
	/* This keeps the connection, and drops the pointers into this frame. */
	curl_easy_reset(rf->curl);
	return r;
}
