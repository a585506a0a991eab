#include "client/login.h"

#include <sodium.h>

enum { STEP_HANDSHAKE, STEP_GREETING, STEP_PROOF, STEP_CHECK };

void login_forget_password(struct buffer *password)
{
    if (password->data)
        sodium_memzero(password->data, password->capacity);
    buffer_free(password);
}

struct credentials *credentials_retain(struct credentials *credentials)
{
    if (credentials)
        credentials->references++;
    return credentials;
}

void credentials_release(struct credentials *credentials)
{
    if (credentials == NULL || --credentials->references > 0)
        return;
    tls_free(credentials->tls);
    login_forget_password(&credentials->password);
    memory_free(credentials->user);
    memory_free(credentials);
}

static bool check_answer(const struct credentials *credentials, const struct call *call,
                         struct error *error)
{
    if (call->api == &sasl_handshake_api) {
        const struct sasl_handshake_response *response = call->response;
        return response->error_code == KAFKA_NONE ||
               error_set(error, ERROR_FAILED, "cannot log in by %s: %s; choose another --mechanism",
                         sasl_mechanism_name(credentials->mechanism),
                         kafka_error_text(response->error_code));
    }
    const struct sasl_authenticate_response *response = call->response;
    struct slice password = buffer_slice(&credentials->password);
    bool padded = slice_trim(password).size < password.size;
    return call->api != &sasl_authenticate_api || response->error_code == KAFKA_NONE ||
           error_set(error, ERROR_FAILED, "cannot log in as %s: %.*s%s", credentials->user,
                     SLICE_PRINT(response->error_message.size > 0
                                     ? response->error_message
                                     : slice_text(kafka_error_text(response->error_code))),
                     padded ? "; the blanks around the password count as part of it" : "");
}

/* Leaves `token` empty when there is no more to say. */
static bool make_token(struct login_exchange *exchange, const struct credentials *credentials,
                       const struct call *answered, struct buffer *token, struct error *error)
{
    struct slice password = buffer_slice(&credentials->password);
    struct slice heard =
        answered->api == &sasl_authenticate_api
            ? ((const struct sasl_authenticate_response *)answered->response)->auth_bytes
            : SLICE_NULL;
    int step = exchange->step++;
    if (credentials->mechanism == SASL_PLAIN && step == STEP_GREETING) {
        buffer_printf(token, "%c%s%c", '\0', credentials->user, '\0');
        buffer_append(token, password);
    }
    if (credentials->mechanism == SASL_PLAIN)
        return true;
    if (step == STEP_GREETING)
        scram_client_greet(&exchange->scram, credentials->mechanism, credentials->user, token);
    return step == STEP_GREETING ||
           (step == STEP_PROOF ? scram_client_prove(&exchange->scram, heard, password, token, error)
                               : scram_client_check(&exchange->scram, heard, error));
}

/* A broker that wants a login hangs up without a word, as one that is stopping does. Offered no
 * mechanism, only the first names those that it takes. */
static bool go_without_login(struct login_exchange *exchange, const struct call *answered,
                             struct call **next, struct error *error)
{
    if (exchange->hung_up_on) {
        exchange->hung_up_on = false;
        *next = call_create(&sasl_handshake_api);
        ((struct sasl_handshake_request *)(*next)->request)->mechanism = slice_text("");
    }
    return answered->api != &sasl_handshake_api ||
           ((const struct sasl_handshake_response *)answered->response)->error_code !=
               KAFKA_UNSUPPORTED_SASL_MECHANISM ||
           error_set(error, ERROR_FAILED,
                     "it wants a login; give --user, as mq-client.conf(5) describes");
}

bool login_exchange_step(struct login_exchange *exchange, const struct credentials *credentials,
                         struct channel *channel, const struct call *answered, struct call **next,
                         struct error *error)
{
    *next = NULL;
    if (credentials == NULL || credentials->user == NULL)
        return go_without_login(exchange, answered, next, error);
    if (exchange->step == STEP_HANDSHAKE) {
        if (credentials->mechanism == SASL_PLAIN && !credentials->tls &&
            !channel_prove(channel).loopback)
            return error_set(error, ERROR_FAILED,
                             "PLAIN would show the password to the network; add --tls");
        exchange->step++;
        *next = call_create(&sasl_handshake_api);
        ((struct sasl_handshake_request *)(*next)->request)->mechanism =
            slice_text(sasl_mechanism_name(credentials->mechanism));
        return true;
    }
    struct buffer token = {0};
    bool going = check_answer(credentials, answered, error) &&
                 make_token(exchange, credentials, answered, &token, error);
    if (going && token.size > 0) {
        *next = call_create(&sasl_authenticate_api);
        ((struct sasl_authenticate_request *)(*next)->request)->auth_bytes =
            arena_copy(&(*next)->arena, buffer_slice(&token));
    }
    login_forget_password(&token);
    return going;
}

void login_exchange_free(struct login_exchange *exchange)
{
    scram_free(&exchange->scram);
    exchange->step = STEP_HANDSHAKE;
}
