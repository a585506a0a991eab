/* The store in etcd, with three of libcurl's functions replaced so that the input answers. */
#define CURL_DISABLE_TYPECHECK
#include "base/clock.h"
#include "coord/etcd_store.h"
#include "fault/world/inside.h"
#include "fuzz/text/parsers.h"

#include <curl/curl.h>
#include <stdarg.h>

static struct {
    struct slice lines; /* an answer each, or nothing for `usual` */
    char *usual;
    curl_write_callback write;
    void *owner;
} etcd;

CURLcode(curl_easy_setopt)(CURL *curl, CURLoption option, ...)
{
    (void)curl;
    va_list arguments;
    va_start(arguments, option);
    if (option == CURLOPT_WRITEFUNCTION)
        etcd.write = va_arg(arguments, curl_write_callback);
    else if (option == CURLOPT_WRITEDATA)
        etcd.owner = va_arg(arguments, void *);
    va_end(arguments);
    return CURLE_OK;
}

CURLcode(curl_easy_getinfo)(CURL *curl, CURLINFO info, ...)
{
    (void)curl;
    CHECK_EQUAL(info, CURLINFO_RESPONSE_CODE);
    va_list arguments;
    va_start(arguments, info);
    *va_arg(arguments, long *) = 200;
    va_end(arguments);
    return CURLE_OK;
}

CURLcode curl_easy_perform(CURL *curl)
{
    (void)curl;
    world.now_us += INT32_MAX * 1000000L; /* past any lease, so that no call waits to try again */
    struct slice answer;
    if (!slice_split(&etcd.lines, '\n', &answer))
        return CURLE_COULDNT_CONNECT;
    if (answer.size == 0)
        answer = slice_text(etcd.usual);
    etcd.write((char *)answer.data, 1, answer.size, etcd.owner);
    return CURLE_OK;
}

/* One answer that does for every call. It has `value` for the head, and for the first piece. */
static char *usual_answer(struct slice value)
{
    json_t *answer = json_pack("{s:{s:s}, s:s, s:s, s:s, s:b, s:[{s:{s:[{s:o, s:o}]}}]}", "header",
                               "revision", "1", "token", "t", "ID", "7", "TTL", "3", "succeeded",
                               true, "responses", "response_range", "kvs", "key",
                               etcd_bytes(slice_text("mq:data:0000000000000000000")), "value",
                               etcd_bytes(value));
    char *text = json_dumps(answer, JSON_COMPACT);
    json_decref(answer);
    return text;
}

static void use_store(struct slice lines, struct slice head)
{
    etcd.lines = slice_make(lines.data, MIN(lines.size, (size_t)4 * KIB)); /* or time overflows */
    etcd.usual = usual_answer(head);
    struct error error;
    struct etcd_access access = {
        .urls = "https://127.0.0.1:1", .user = "mq", .password = slice_text("pw")};
    struct state_store *store = etcd_store_open(&access, "mq", "here", &error);
    CHECK_OK(store);
    struct buffer records = {0};
    for (int round = 0; round < 2; round++) {
        int64_t lease_ms;
        if (store->hold(store, &lease_ms, &error) && lease_ms > 0 &&
            store->load(store, &records, &error) && store->append(store, slice_text("a"), &error))
            store->compact(store, slice_text("b"), &error);
    }
    store->close(store);
    buffer_free(&records);
    free(etcd.usual);
}

void try_etcd_answers(struct slice text)
{
    use_store(text, slice_text("1 0 5"));
}

void try_etcd_head(struct slice text)
{
    char lines[32];
    use_store(slice_make(memset(lines, '\n', sizeof lines), sizeof lines), text);
}
