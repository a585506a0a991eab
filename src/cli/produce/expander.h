/* Reading a compressed file, which a worker unpacks one step ahead of the reader. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"
#include "cli/produce/packing.h"

struct expander;

/* The descriptor stays the caller's, and must outlast it. */
NEVER_NULL struct expander *expander_open(struct loop *loop, int fd, const struct packing *packing);

/* Appends the next bytes, or none at the end. It runs the loop while it waits for the worker. */
bool expander_read(struct expander *expander, struct buffer *out, struct error *error);

/* NULL is allowed. */
void expander_close(struct expander *expander);
