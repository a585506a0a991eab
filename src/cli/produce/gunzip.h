/* Reading a gzip file, which a worker unpacks one step ahead of the reader. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

struct gunzip;

/* The descriptor stays the caller's, and must outlast it. */
NEVER_NULL struct gunzip *gunzip_open(struct loop *loop, int fd);

/* Appends the next bytes, or none at the end. It runs the loop while it waits for the worker. */
bool gunzip_read(struct gunzip *gunzip, struct buffer *out, struct error *error);

/* NULL is allowed. */
void gunzip_close(struct gunzip *gunzip);
