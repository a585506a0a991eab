#include "record/checksum.h"

#include <assert.h>
#include <isa-l/crc.h>
#include <limits.h>

#define POLYNOMIAL 0x82f63b78

uint32_t checksum_of(struct slice bytes)
{
    assert(bytes.size <= INT_MAX);
    return ~crc32_iscsi((unsigned char *)bytes.data, (int)bytes.size, UINT32_MAX);
}

uint32_t checksum_second_of(struct slice bytes)
{
    return crc32_gzip_refl(0, bytes.data, bytes.size);
}

/* A CRC is linear, so what a flip does to it depends only on how many bits follow. */
bool checksum_undo_flip(uint8_t *bytes, size_t size, uint32_t wanted)
{
    uint32_t difference = checksum_of(slice_make(bytes, size)) ^ wanted;
    uint32_t effect = POLYNOMIAL;
    for (size_t bit = 8 * size; bit-- > 0; effect = effect >> 1 ^ (effect & 1 ? POLYNOMIAL : 0)) {
        if (effect == difference) {
            bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
            return true;
        }
    }
    return false;
}
