/* CRC-32C, the checksum of batches and of every stored file. */
#pragma once

#include "base/slice.h"

uint32_t checksum_of(struct slice bytes);
