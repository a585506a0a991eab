/* Standard output, with every failure noticed. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Writes all of `bytes`, however long the reader takes. Any thread may call it. */
bool print_bytes(struct slice bytes, struct error *error);

/* The same, and after a failure `rest` is what was not written. */
bool print_rest(struct slice *rest, struct error *error);
