#include "cli/produce/gunzip.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <unistd.h>

#define PACKED_BYTES (128 * KIB)
#define PLAIN_BYTES MIB

/* A file is one member or several, perhaps followed by a tape's padding. */
enum place { BETWEEN_MEMBERS, IN_HEADER, IN_BODY };

/* While `pending`, all but that belongs to the worker. */
struct gunzip {
    struct loop *loop;
    bool pending;
    int fd;
    enum place place;
    bool had_member;
    bool ended;
    bool failed;
    struct error failure;
    struct isal_gzip_header header;
    struct inflate_state state;
    uint8_t packed[PACKED_BYTES];
    uint8_t plain[PLAIN_BYTES];
};

static bool refill(struct gunzip *gunzip, struct error *error)
{
    ssize_t count = TEMP_FAILURE_RETRY(read(gunzip->fd, gunzip->packed, sizeof gunzip->packed));
    if (count < 0)
        return error_system(error, "read failed");
    gunzip->state.next_in = gunzip->packed;
    gunzip->state.avail_in = (uint32_t)count;
    gunzip->ended = count == 0;
    return count > 0 || (gunzip->place == BETWEEN_MEMBERS && gunzip->had_member) ||
           error_set(error, ERROR_FAILED, "the gzip data is cut short");
}

static void begin_member(struct gunzip *gunzip)
{
    struct inflate_state *state = &gunzip->state;
    for (; gunzip->had_member && state->avail_in > 0 && *state->next_in == 0; state->avail_in--)
        state->next_in++;
    if (state->avail_in == 0)
        return;
    isal_inflate_reset(state);
    isal_gzip_header_init(&gunzip->header);
    gunzip->place = IN_HEADER;
}

static bool step(struct gunzip *gunzip, struct error *error)
{
    struct inflate_state *state = &gunzip->state;
    if (gunzip->place == BETWEEN_MEMBERS) {
        begin_member(gunzip);
    } else if (gunzip->place == IN_HEADER) {
        int status = isal_read_gzip_header(state, &gunzip->header);
        if (status < 0)
            return error_set(error, ERROR_FAILED,
                             gunzip->had_member ? "other bytes follow the gzip data"
                                                : "it is not in gzip format");
        state->crc_flag = ISAL_GZIP_NO_HDR_VER;
        gunzip->place = status == ISAL_DECOMP_OK ? IN_BODY : IN_HEADER;
    } else if (isal_inflate(state) != ISAL_DECOMP_OK) {
        return error_set(error, ERROR_FAILED, "the gzip data is damaged");
    } else if (state->block_state == ISAL_BLOCK_FINISH) {
        gunzip->place = BETWEEN_MEMBERS;
        gunzip->had_member = true;
    }
    return true;
}

static void unpack(void *owner)
{
    struct gunzip *gunzip = owner;
    struct inflate_state *state = &gunzip->state;
    struct error *error = &gunzip->failure;
    state->next_out = gunzip->plain;
    state->avail_out = sizeof gunzip->plain;
    while (state->avail_out > 0 && !gunzip->ended && !gunzip->failed) {
        /* The library may hold output back, so more input is due only once it has had its turn. */
        bool turn = state->avail_in > 0 || gunzip->place == IN_BODY;
        gunzip->failed = (turn && !step(gunzip, error)) ||
                         (state->avail_in == 0 && state->avail_out > 0 && !refill(gunzip, error));
    }
}

static void on_unpacked(void *owner)
{
    struct gunzip *gunzip = owner;
    gunzip->pending = false;
    loop_stop(gunzip->loop);
}

static void start(struct gunzip *gunzip)
{
    gunzip->pending = true;
    job_submit(gunzip->loop, LANE_COMPUTE, unpack, on_unpacked, gunzip);
}

static void await(struct gunzip *gunzip)
{
    while (gunzip->pending)
        loop_run(gunzip->loop);
}

struct gunzip *gunzip_open(struct loop *loop, int fd)
{
    struct gunzip *gunzip = MEMORY_NEW(struct gunzip);
    gunzip->loop = loop;
    gunzip->fd = fd;
    isal_inflate_init(&gunzip->state);
    start(gunzip);
    return gunzip;
}

bool gunzip_read(struct gunzip *gunzip, struct buffer *out, struct error *error)
{
    await(gunzip);
    size_t size = sizeof gunzip->plain - gunzip->state.avail_out;
    if (size == 0 && gunzip->failed) {
        *error = gunzip->failure;
        return false;
    }
    buffer_append(out, slice_make(gunzip->plain, size));
    start(gunzip);
    return true;
}

void gunzip_close(struct gunzip *gunzip)
{
    if (gunzip)
        await(gunzip);
    memory_free(gunzip);
}
