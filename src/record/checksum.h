/* CRC-32C, the checksum of batches and of every stored file. */
#pragma once

#include "base/slice.h"

uint32_t checksum_of(struct slice bytes);

/* CRC-32, whose blind spots are others. */
uint32_t checksum_second_of(struct slice bytes);

/* Flips back the one bit that keeps the bytes from having that CRC-32C, and says whether there is
 * one. Of other damage, one case in 2^32 for each bit of the bytes passes for such a flip. */
bool checksum_undo_flip(uint8_t *bytes, size_t size, uint32_t wanted);
