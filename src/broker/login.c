/* Logging in by SCRAM or PLAIN. A wrong name and a wrong password look the same to the
 * client, and take as long. */
#include "broker/login.h"

#include "broker/peer.h"

#include <sodium.h>

/* Keeps guessing slow. The wait ends at one of the broker's ticks. */
#define FAILURE_DELAY_MS 100

struct login {
    enum sasl_mechanism mechanism;
    enum { LOGIN_GREETING, LOGIN_PROOF, LOGIN_OVER } step;
    bool bare;
    bool known; /* else the verifier is a decoy */
    struct scram scram;
    struct slice password; /* in the request's frame, while a worker checks it */
    bool password_fits;
};

bool login_expects_bare_token(const struct login *login)
{
    return login && login->bare && login->step != LOGIN_OVER;
}

void login_free(struct login *login)
{
    if (login)
        scram_free(&login->scram);
    memory_free(login);
}

void login_handshake(struct request *request)
{
    const struct sasl_handshake_request *body = request->body;
    struct sasl_handshake_response *response = request->response;
    struct peer *peer = request->peer;
    enum sasl_mechanism chosen = sasl_mechanism_find(body->mechanism);
    /* With no mechanism a client asks whether it must log in. This is Kafka's way to say no. */
    bool needless = body->mechanism.size == 0 && peer->principal.kind > PRINCIPAL_STRANGER;
    response->error_code =
        peer->login || needless ? KAFKA_ILLEGAL_SASL_STATE : KAFKA_UNSUPPORTED_SASL_MECHANISM;
    for (int i = SASL_NONE + 1; i < SASL_COUNT; i++) {
        enum sasl_mechanism mechanism = (enum sasl_mechanism)i;
        if (mechanism == SASL_PLAIN && !peer->principal.private_link)
            continue;
        WIRE_PUSH_VALUE(&request->arena, response->mechanisms,
                        slice_text(sasl_mechanism_name(mechanism)));
        if (mechanism == chosen && peer->login == NULL)
            response->error_code = KAFKA_NONE;
    }
    if (response->error_code == KAFKA_NONE) {
        peer->login = MEMORY_NEW(struct login);
        peer->login->mechanism = chosen;
        peer->login->bare = request->header.version == 0;
        principal_set(&peer->principal, PRINCIPAL_STRANGER, NULL);
        peer->principal.by_password = true;
        peer->principal.daemon = false;
    } else if (chosen == SASL_PLAIN && peer->login == NULL) {
        request_complain(request, "refused PLAIN, which needs TLS beyond loopback");
    }
    request_respond(request);
}

static struct scram_digest digest_from(struct slice bytes)
{
    struct scram_digest digest = {.size = MIN(bytes.size, sizeof digest.bytes)};
    memcpy(digest.bytes, bytes.data, digest.size);
    return digest;
}

static const struct user_record *find_user(const struct request *request)
{
    const struct login *login = request->peer->login;
    return access_find_user(&request->broker->cluster.access, slice_text(login->scram.user),
                            login->mechanism == SASL_PLAIN ? SASL_NONE : login->mechanism);
}

static void load_verifier(const struct request *request)
{
    struct login *login = request->peer->login;
    struct scram_verifier *verifier = &login->scram.verifier;
    const struct user_record *user = find_user(request);
    login->known = user != NULL;
    if (user) {
        *verifier =
            (struct scram_verifier){.mechanism = (enum sasl_mechanism)user->mechanism,
                                    .iterations = user->iterations,
                                    .salt_size = MIN(user->salt.size, sizeof verifier->salt),
                                    .stored_key = digest_from(user->stored_key),
                                    .server_key = digest_from(user->server_key)};
        memcpy(verifier->salt, user->salt.data, verifier->salt_size);
        return;
    }
    /* A real user's salt is the same each time and on every broker, so this one is too.
     * All brokers know each other's directory ids, and no client is told one. */
    const struct broker *broker = request->broker;
    const struct uuid *secret = broker->cluster.brokers.count > 0
                                    ? &broker->cluster.brokers.items[0].directory_id
                                    : &broker->identity.directory_id;
    *verifier = (struct scram_verifier){
        .mechanism = login->mechanism == SASL_PLAIN ? SASL_SCRAM_SHA_256 : login->mechanism,
        .iterations = SCRAM_ITERATIONS_USUAL,
        .salt_size = SCRAM_SALT_USUAL};
    uint8_t hash[crypto_generichash_BYTES_MAX];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)login->scram.user,
                       strlen(login->scram.user), secret->bytes, sizeof secret->bytes);
    memcpy(verifier->salt,
           hash + (verifier->mechanism == SASL_SCRAM_SHA_512 ? SCRAM_SALT_USUAL : 0),
           SCRAM_SALT_USUAL);
}

static void send_failure(struct request *request)
{
    struct sasl_authenticate_response *response = request->response;
    response->error_code = KAFKA_SASL_AUTHENTICATION_FAILED;
    response->error_message = slice_text("the user name or the password is wrong");
    response->auth_bytes = SLICE_NULL;
    request->fatal = true;
    if (request->bare)
        request_drop(request, true);
    else
        request_respond(request);
}

static void conclude(struct request *request, bool proved)
{
    struct login *login = request->peer->login;
    login->step = LOGIN_OVER;
    /* The user may have been removed, or given another password, meanwhile. */
    const struct user_record *user = find_user(request);
    if (proved && login->known && user &&
        slice_equal(user->stored_key, scram_digest_slice(&login->scram.verifier.stored_key))) {
        principal_set(&request->peer->principal, PRINCIPAL_USER, login->scram.user);
        request_respond(request);
    } else {
        /* What is no user's name may be a password typed in the wrong place. */
        request_complain(request, "a login failed for %s%s",
                         login->known ? "user " : "an unknown user",
                         login->known ? login->scram.user : "");
        request_limit_wait(request, FAILURE_DELAY_MS, send_failure);
    }
    scram_free(&login->scram);
    if (request->peer->channel == NULL && request->hurry)
        send_failure(request);
}

static void check_password(void *owner)
{
    struct login *login = ((struct request *)owner)->work;
    login->password_fits = scram_check_password(&login->scram.verifier, login->password);
    sodium_memzero((void *)login->password.data, login->password.size);
}

static void on_password_checked(void *owner)
{
    struct request *request = owner;
    conclude(request, request->peer->login->password_fits);
}

/* The message is: whom to act as, NUL, the user, NUL, the password. */
static void take_plain(struct request *request, struct slice message)
{
    struct login *login = request->work = request->peer->login;
    struct slice acts_as;
    struct slice user;
    if (!slice_split(&message, '\0', &acts_as) || !slice_split(&message, '\0', &user) ||
        message.size == 0 || user.size > SCRAM_USER_MAX ||
        (acts_as.size > 0 && !slice_equal(acts_as, user))) {
        conclude(request, false);
        return;
    }
    memcpy(login->scram.user, user.data, user.size);
    login->password = message;
    load_verifier(request);
    job_submit(request->broker->loop, LANE_COMPUTE, check_password, on_password_checked, request);
}

static void take_scram(struct request *request, struct slice message)
{
    struct login *login = request->peer->login;
    struct buffer reply = {0};
    bool greeted =
        login->step == LOGIN_GREETING && scram_server_read_greeting(&login->scram, message);
    if (greeted) {
        load_verifier(request);
        scram_server_challenge(&login->scram, &reply);
    }
    bool proved = login->step == LOGIN_PROOF && scram_server_check(&login->scram, message, &reply);
    ((struct sasl_authenticate_response *)request->response)->auth_bytes =
        arena_copy(&request->arena, buffer_slice(&reply));
    buffer_free(&reply);
    login->step = LOGIN_PROOF;
    if (greeted)
        request_respond(request);
    else
        conclude(request, proved);
}

void login_authenticate(struct request *request)
{
    const struct sasl_authenticate_request *body = request->body;
    const struct login *login = request->peer->login;
    if (login == NULL || login->step == LOGIN_OVER) {
        ((struct sasl_authenticate_response *)request->response)->error_code =
            KAFKA_ILLEGAL_SASL_STATE;
        request_respond(request);
    } else if (login->mechanism == SASL_PLAIN) {
        take_plain(request, body->auth_bytes);
    } else {
        take_scram(request, body->auth_bytes);
    }
}
