/* A place in a partition, as a user names it. */
#pragma once

#include <stdint.h>

enum position_kind { POSITION_BEGINNING, POSITION_END, POSITION_OFFSET, POSITION_TIME };

struct position {
    enum position_kind kind;
    int64_t value; /* an offset, or milliseconds since 1970 */
};
