#include "record/checksum.h"

#include <assert.h>
#include <isa-l/crc.h>
#include <limits.h>

uint32_t checksum_of(struct slice bytes)
{
    assert(bytes.size <= INT_MAX);
    return ~crc32_iscsi((unsigned char *)bytes.data, (int)bytes.size, UINT32_MAX);
}
