/* Bytes from a file or a pipe, read without ever holding up the loop for a writer. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

enum input_status {
    INPUT_BYTES,
    INPUT_WAIT, /* the loop will be stopped when there are more */
    INPUT_END,
    INPUT_STOPPED,
    INPUT_FAILED,
};

struct input {
    const char *name; /* for messages */
    int fd;
    struct watch *watch;       /* unless reading never waits */
    struct expander *expander; /* if its name says that it is compressed */
    int64_t packed_bytes;      /* that have been read of it */
    int64_t left_bytes;        /* once stopped; else -1 */
};

/* Whether it could be read, found out without opening it. "-" is standard input. */
bool input_check(const char *path, struct error *error);

/* How much there is to read of it as stored, or -1 if it is no file. */
int64_t input_size(const char *path);

bool input_open(struct input *input, const char *path, struct loop *loop, struct error *error);
void input_close(struct input *input);

/* Appends some bytes, and counts them as progress. */
enum input_status input_read(struct input *input, struct buffer *out, struct error *error);

/* Only what is in the pipe by now will still be read: nobody else would get that. */
void input_stop(struct input *input);
