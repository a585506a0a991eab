/* Standard output, with every failure noticed. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Writes all of `bytes`, however long the reader takes. Any thread may call it. */
bool print_bytes(struct slice bytes, struct error *error);
