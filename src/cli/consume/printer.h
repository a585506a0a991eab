/* The sink that prints to standard output, and commits a record once it has been delivered, or
 * else before it is written. If the reader has gone, the error's number is EPIPE. */
#pragma once

#include "cli/consume/share.h"

NEVER_NULL struct sink *printer_open(struct share *share);
