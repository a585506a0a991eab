/* What the encoder and the decoder both ask of a field. */
#pragma once

#include "wire/wire.h"

/* Any array in a message. */
typedef ARRAY(uint8_t) __attribute__((may_alias)) wire_array;

static inline bool field_in_version(const struct wire_field *field, int16_t version)
{
    return version >= field->since && (!field->until_plus_one || version < field->until_plus_one);
}

static inline bool field_nullable(const struct wire_field *field, int16_t version)
{
    return field->nullable_plus_one && version >= field->nullable_plus_one - 1;
}

static inline bool field_is_number(const struct wire_field *field)
{
    return field->kind <= WIRE_int64;
}

static inline int64_t field_get_number(const struct wire_field *field, const void *value)
{
    return field->size == 4   ? *(const int32_t *)value
           : field->size == 8 ? *(const int64_t *)value
           : field->size == 2 ? *(const int16_t *)value
                              : *(const int8_t *)value;
}

static inline void field_set_number(const struct wire_field *field, void *value, int64_t number)
{
    if (field->size == 4)
        *(int32_t *)value = (int32_t)number;
    else if (field->size == 8)
        *(int64_t *)value = number;
    else if (field->size == 2)
        *(int16_t *)value = (int16_t)number;
    else
        *(int8_t *)value = (int8_t)number;
}
