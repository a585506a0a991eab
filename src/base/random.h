/* Unpredictable bytes. Tests that replay a seed link their own. */
#pragma once

#include <stddef.h>

void random_fill(void *bytes, size_t size);
