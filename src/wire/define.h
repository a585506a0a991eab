/* Defines the tables for the messages in the file that WIRE_DESCRIPTIONS names.
 * One source file includes it, once, after the declarations. See wire.h. */
#include "wire/wire.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* clang-format off */

/* Each table is local to a function, where `self` can name the struct. */
#define STRUCT(name)                                                                               \
    const struct wire_type *name##_type(void)                                                      \
    {                                                                                              \
        typedef struct name self;                                                                  \
        static const struct wire_field fields[] = {
#define END                                                                                        \
        };                                                                                         \
        static const struct wire_type type = {sizeof(self), COUNT_OF(fields), fields};             \
        return &type;                                                                              \
    }

#define MEMBER(member, ctype, ...)                                                                 \
    {.name = #member, .offset = offsetof(self, member), .size = sizeof(ctype), __VA_ARGS__},
#define FIELD(what, member, ...)                                                                   \
    MEMBER(member, wire_##what, .kind = WIRE_##what, __VA_ARGS__)
#define VALUES(what, member, ...)                                                                  \
    MEMBER(member, wire_##what, .kind = WIRE_##what, .is_array = true, __VA_ARGS__)
#define NESTED(what, member, ...)                                                                  \
    MEMBER(member, struct what, .kind = WIRE_struct, .type = what##_type, __VA_ARGS__)
#define STRUCTS(what, member, ...) NESTED(what, member, .is_array = true, __VA_ARGS__)

#define SINCE(version) .since = (version)
#define UNTIL(version) .until_plus_one = (version) + 1
#define NULLABLE_SINCE(version) .nullable_plus_one = (version) + 1
#define NULLABLE NULLABLE_SINCE(0)
#define DEFAULT(value) .initial = (value)
#define TAG(number) .tag_plus_one = (number) + 1

#define API(what, ...)                                                                             \
    const struct wire_api what##_api = {                                                           \
        .name = #what, .request = what##_request_type, .response = what##_response_type,           \
        __VA_ARGS__};
#define KEY(number) .key = (number)
#define VERSIONS(first, last) .min_version = (first), .max_version = (last)
#define FLEXIBLE_SINCE(version) .flexible_since = (version)
#define NEVER_FLEXIBLE FLEXIBLE_SINCE(INT16_MAX)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#include WIRE_DESCRIPTIONS
