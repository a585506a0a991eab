/* make-newer FILE: makes the first record of a stored file look as a later release would write it.
 * mq-format(5) has the header. */
#include "fault/probe/probe.h"
#include "record/checksum.h"

#include <stdio.h>

#define HEADER_BYTES 14

int main(int argc, char **argv)
{
    static uint8_t bytes[MIB];
    FILE *file = argc == 2 ? fopen(argv[1], "r+") : NULL;
    if (file == NULL)
        probe_fail("usage: make-newer FILE");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    size_t end = HEADER_BYTES + (size_t)(uint32_t)bytes_load32(bytes + 8);
    if (end > size)
        probe_fail("%s does not start with a record", argv[1]);
    bytes_store16(bytes + 12, INT16_MAX);
    bytes_store32(bytes + 4, (int32_t)checksum_of(slice_make(bytes + 8, end - 8)));
    return fseek(file, 0, SEEK_SET) != 0 || fwrite(bytes, HEADER_BYTES, 1, file) != 1 ||
           fclose(file) != 0;
}
