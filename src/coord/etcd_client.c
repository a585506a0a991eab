#include "coord/etcd_client.h"

#include "base/array.h"
#include "base/clock.h"

#include <assert.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <unistd.h>

/* Short, so that a frozen member is left while the lease still runs. */
#define ATTEMPT_MS 1000L
#define PAUSE_MS 50

#define ANSWER_MAX_BYTES (16 * MIB)
#define BASE64 sodium_base64_VARIANT_ORIGINAL

struct etcd_client {
    CURL *curl;
    struct curl_slist *headers;
    char *login; /* the request for a token, or NULL with no user */
    bool has_token;
    ARRAY(char *) urls;
    int32_t current; /* the member that answered last */
    char trouble[CURL_ERROR_SIZE];
};

static size_t collect(char *data, size_t size, size_t count, void *owner)
{
    struct buffer *answer = owner;
    if (answer->size + size * count > ANSWER_MAX_BYTES)
        return 0;
    buffer_append(answer, slice_make(data, size * count));
    return size * count;
}

static bool add_url(struct etcd_client *client, struct slice text, struct error *error)
{
    while (text.size > 0 && text.data[text.size - 1] == '/')
        text.size--;
    char *url = slice_to_string(text);
    *ARRAY_PUSH(client->urls) = url;
    /* It is not quoted, since it may hold a password. */
    if (strchr(url, '@'))
        return error_set(error, ERROR_USAGE, "a URL takes no user; use --etcd-user");
    CURLU *parsed = curl_url();
    bool valid = (strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0) &&
                 curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return valid ||
           error_set(error, ERROR_USAGE, "'%s' is not a URL such as http://127.0.0.1:2379", url);
}

static bool require_https(const struct etcd_client *client, const char *what, struct error *error)
{
    ARRAY_EACH (url, client->urls)
        if (strncmp(*url, "https://", 8) != 0)
            return error_set(error, ERROR_USAGE, "%s is for https, and %s is not", what, *url);
    return true;
}

static bool use_file(struct etcd_client *client, CURLoption option, const char *path,
                     struct error *error)
{
    if (path == NULL)
        return true;
    if (!require_https(client, path, error))
        return false;
    curl_easy_setopt(client->curl, option, path);
    return faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0 ||
           error_system(error, "cannot read %s", path);
}

static void set_headers(struct etcd_client *client, const char *token)
{
    curl_slist_free_all(client->headers);
    /* A member that is cut off from the others then refuses at once. */
    client->headers = curl_slist_append(NULL, "Grpc-Metadata-Hasleader: true");
    client->headers = curl_slist_append(client->headers, "Content-Type: application/json");
    client->has_token = token != NULL;
    if (token) {
        char *line = memory_printf("Authorization: %s", token);
        client->headers = curl_slist_append(client->headers, line);
        memory_free(line);
    }
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, client->headers);
}

static bool use_login(struct etcd_client *client, const struct etcd_access *access,
                      struct error *error)
{
    if (access->user == NULL)
        return true;
    if (!require_https(client, "a password", error))
        return false;
    json_t *login = json_pack("{ss ss%}", "name", access->user, "password", access->password.data,
                              access->password.size);
    client->login = json_dumps(login, JSON_COMPACT);
    json_decref(login);
    return client->login || error_set(error, ERROR_USAGE, "its user and password must be UTF-8");
}

static bool configure(struct etcd_client *client, const struct etcd_access *access,
                      struct error *error)
{
    struct slice rest = slice_text(access->urls);
    for (struct slice url; slice_split(&rest, ',', &url);)
        if (!add_url(client, slice_trim(url), error))
            return false;
    CURL *curl = client->curl = curl_easy_init();
    if (curl == NULL)
        return error_set(error, ERROR_FAILED, "cannot set libcurl up");

    set_headers(client, NULL);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* whatever http_proxy says */
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, ATTEMPT_MS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->trouble);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    if (access->authority)
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    return use_file(client, CURLOPT_CAINFO, access->authority, error) &&
           use_file(client, CURLOPT_SSLCERT, access->certificate, error) &&
           use_file(client, CURLOPT_SSLKEY, access->key, error) && use_login(client, access, error);
}

struct etcd_client *etcd_client_create(const struct etcd_access *access, struct error *error)
{
    struct etcd_client *client = MEMORY_NEW(struct etcd_client);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    if (configure(client, access, error))
        return client;
    etcd_client_destroy(client);
    return NULL;
}

void etcd_client_destroy(struct etcd_client *client)
{
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    curl_global_cleanup();
    if (client->login)
        sodium_memzero(client->login, strlen(client->login));
    free(client->login);
    ARRAY_EACH (url, client->urls)
        memory_free(*url);
    ARRAY_FREE(client->urls);
    memory_free(client);
}

/* A streaming method wraps its answer, and reports an error with status 200. */
static json_t *read_answer(struct slice text, long status, struct error *error)
{
    json_t *whole = json_loadb((const char *)text.data, text.size, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *result = json_object_get(whole, "result");
    json_t *answer = result ? result : whole;
    if (status == 200 && json_object_get(answer, "header")) {
        json_incref(answer);
    } else {
        json_t *failure = json_object_get(whole, "error");
        const char *message = json_string_value(
            json_object_get(json_is_object(failure) ? failure : whole, "message"));
        if (message)
            error_format(error, ERROR_RETRY, "%s", message);
        else
            error_format(error, ERROR_RETRY,
                         "the answer (HTTP %ld) is not that of etcd 3.4 or later", status);
        answer = NULL;
    }
    json_decref(whole);
    return answer;
}

static json_t *post(struct etcd_client *client, const char *method, const char *body,
                    struct error *error)
{
    const char *member = client->urls.items[client->current];
    char *url = memory_printf("%s/v3/%s", member, method);
    struct buffer text = {0};
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &text);
    CURLcode code = curl_easy_perform(client->curl);
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    json_t *answer = NULL;
    if (code == CURLE_OK)
        answer = read_answer(buffer_slice(&text), status, error);
    else
        error_format(error, ERROR_RETRY, "%s",
                     client->trouble[0] ? client->trouble : curl_easy_strerror(code));
    if (answer == NULL)
        error_prefix(error, "etcd at %s", member);
    buffer_free(&text);
    memory_free(url);
    return answer;
}

static bool log_in(struct etcd_client *client, struct error *error)
{
    set_headers(client, NULL);
    json_t *answer = post(client, "auth/authenticate", client->login, error);
    if (answer == NULL)
        return false;
    const char *token = json_string_value(json_object_get(answer, "token"));
    if (token && !strpbrk(token, "\r\n"))
        set_headers(client, token);
    json_decref(answer);
    return client->has_token || error_set(error, ERROR_RETRY, "etcd gave no token for the login");
}

/* A token expires, and is void once a user or a role has changed. */
static json_t *attempt(struct etcd_client *client, const char *method, const char *body,
                       struct error *error)
{
    if (client->login == NULL || client->has_token) {
        json_t *answer = post(client, method, body, error);
        if (answer || client->login == NULL || !strstr(error->message, "auth"))
            return answer;
    }
    return log_in(client, error) ? post(client, method, body, error) : NULL;
}

json_t *etcd_call(struct etcd_client *client, const char *method, json_t *request, int64_t until_ms,
                  struct error *error)
{
    char *body = json_dumps(request, JSON_COMPACT);
    assert(body);
    json_decref(request);
    json_t *answer;
    for (int32_t tries = 1; (answer = attempt(client, method, body, error)) == NULL; tries++) {
        client->current = (client->current + 1) % client->urls.count;
        if (tries >= client->urls.count && clock_steady_ms() >= until_ms)
            break;
        if (tries % client->urls.count == 0)
            usleep(PAUSE_MS * 1000);
    }
    free(body);
    return answer;
}

json_t *etcd_number(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

json_t *etcd_bytes(struct slice bytes)
{
    size_t room = sodium_base64_encoded_len(bytes.size, BASE64);
    char *text = sodium_bin2base64(memory_allocate(room), room, bytes.data, bytes.size, BASE64);
    json_t *string = json_string_nocheck(text);
    memory_free(text);
    return string;
}

static struct slice get_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return slice_text(text ? text : "");
}

int64_t etcd_get_number(const json_t *object, const char *name)
{
    int64_t number;
    return slice_to_int64(get_text(object, name), &number) ? number : 0;
}

void etcd_get_bytes(const json_t *object, const char *name, struct buffer *bytes)
{
    struct slice text = get_text(object, name);
    size_t size;
    if (sodium_base642bin(buffer_reserve(bytes, text.size), text.size, (const char *)text.data,
                          text.size, NULL, &size, NULL, BASE64) == 0)
        bytes->size += size;
}
