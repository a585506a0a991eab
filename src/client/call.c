#include "client/call.h"

#define HELD_MAX_MIB 256

static size_t all_held_bytes;

bool call_hold(size_t *held_bytes, size_t size, struct error *error)
{
    *held_bytes += size;
    all_held_bytes += size;
    return all_held_bytes <= HELD_MAX_MIB * MIB ||
           error_set(error, ERROR_FAILED, "the brokers' answers take more than %d MiB at once",
                     HELD_MAX_MIB);
}

void call_let_go(size_t *held_bytes, size_t size)
{
    *held_bytes -= size;
    all_held_bytes -= size;
}

/* Later versions of these three mean transaction.version 2, which the tools do not use. */
static int16_t newest_version(const struct wire_api *api)
{
    if (api == &produce_api)
        return 11;
    return (int16_t)(api == &end_txn_api || api == &txn_offset_commit_api ? 4 : api->max_version);
}

struct call *call_create(const struct wire_api *api)
{
    struct call *call = MEMORY_NEW(struct call);
    call->api = api;
    call->request = wire_allocate(api->request(), 1, &call->arena);
    call->max_version = newest_version(api);
    return call;
}

void call_free(struct call *call)
{
    if (call == NULL)
        return;
    if (call->sent && !call->finished) {
        call->abandoned = true;
        return;
    }
    list_remove(&call->link);
    call_let_go(&call->held_bytes, call->held_bytes);
    arena_free(&call->arena);
    memory_free(call->frame);
    memory_free(call);
}

static const enum kafka_error denials[] = {
    KAFKA_TOPIC_AUTHORIZATION_FAILED, KAFKA_GROUP_AUTHORIZATION_FAILED,
    KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, KAFKA_CLUSTER_AUTHORIZATION_FAILED};

enum kafka_error call_denial(const struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(denials); i++)
        if (strstr(error->message, kafka_error_text(denials[i])))
            return denials[i];
    return KAFKA_NONE;
}

bool call_check_code(int code, struct slice message, struct error *error)
{
    if (code == KAFKA_NONE)
        return true;
    enum error_kind kind = kafka_error_retriable(code)     ? ERROR_RETRY
                           : code == KAFKA_CORRUPT_MESSAGE ? ERROR_DATA
                                                           : ERROR_FAILED;
    for (size_t i = 0; i < COUNT_OF(denials); i++)
        if (code == (int)denials[i])
            message = SLICE_NULL;
    if (message.size == 0)
        message = slice_text(kafka_error_text(code));
    else if (message.data[message.size - 1] == '.')
        message.size--;
    return error_set(error, kind, "%.*s", SLICE_PRINT(message));
}
