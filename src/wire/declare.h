/* Declares the messages in the file that WIRE_DESCRIPTIONS names. See wire.h. */
#include "wire/wire.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* clang-format off */
#define STRUCT(name) const struct wire_type *name##_type(void); struct name {
#define FIELD(kind, name, ...) wire_##kind name;
#define VALUES(kind, name, ...) ARRAY(wire_##kind) name;
#define NESTED(type, name, ...) struct type name;
#define STRUCTS(type, name, ...) ARRAY(struct type) name;
#define END };
#define API(name, ...) extern const struct wire_api name##_api;
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#include WIRE_DESCRIPTIONS

#undef STRUCT
#undef FIELD
#undef VALUES
#undef NESTED
#undef STRUCTS
#undef END
#undef API
#undef WIRE_DESCRIPTIONS
