#include "wire/kafka.h"

#define WIRE_DESCRIPTIONS "wire/kafka.def"
#include "wire/define.h"

enum retriable { FINAL, RETRIABLE };

static const struct code {
    int number;
    enum retriable retriable;
    const char *text;
} codes[] = {
#define CODE(name, number, retriable, text) {number, retriable, text},
#include "wire/kafka/errors.def"
#undef CODE
};

static const struct code *find_code(int number)
{
    static const struct code unknown = {0, FINAL, "an error that this version does not know"};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].number == number)
            return &codes[i];
    return &unknown;
}

const char *kafka_error_text(int code)
{
    return find_code(code)->text;
}

bool kafka_error_retriable(int code)
{
    return find_code(code)->retriable == RETRIABLE;
}

bool kafka_topic_name_check(struct slice name, struct error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789._-";
    if (name.size == 0 || name.size > KAFKA_TOPIC_NAME_MAX)
        return error_set(error, ERROR_USAGE, "a topic name must have 1 to %d characters",
                         KAFKA_TOPIC_NAME_MAX);
    bool valid = !slice_is(name, ".") && !slice_is(name, "..");
    for (size_t i = 0; i < name.size; i++)
        valid = valid && memchr(allowed, name.data[i], sizeof allowed - 1);
    return valid || error_set(error, ERROR_USAGE,
                              "'%.*s' is not a topic name; use letters, digits, '.', '_' and '-'",
                              SLICE_PRINT(name));
}
