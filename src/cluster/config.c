#include "cluster/config.h"

#include "base/clock.h"
#include "cluster/replica_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

static bool same_word(struct slice a, struct slice b)
{
    return a.size == b.size && a.size > 0 &&
           strncasecmp((const char *)a.data, (const char *)b.data, a.size) == 0;
}

const struct config_key *config_find(struct slice name, bool for_daemon, struct error *error)
{
    const char *other = NULL;
    for (const struct config_key *key = config_keys; key->name; key++) {
        if (for_daemon ? key->daemon_name == NULL : key->scope != SCOPE_TOPIC)
            continue;
        const char *wanted = for_daemon ? key->daemon_name : key->name;
        if (same_word(name, slice_text(wanted)))
            return key;
        if (same_word(name, slice_text(for_daemon ? key->name : key->daemon_name)))
            other = wanted;
    }
    const char *whose = for_daemon ? "a daemon" : "a topic";
    if (other)
        error_set(error, ERROR_USAGE, "for %s, %.*s is called %s", whose, SLICE_PRINT(name), other);
    else
        error_set(error, ERROR_USAGE, "'%.*s' is not a setting of %s; see mq-settings(7)",
                  SLICE_PRINT(name), whose);
    return NULL;
}

/* The word's place among the choices, or -1. Its usual spelling is added to `spelling`. */
static int find_choice(const struct config_key *key, struct slice word, struct buffer *spelling)
{
    int index = 0;
    for (struct slice rest = slice_text(key->choices), choice; slice_split(&rest, '|', &choice);
         index++) {
        if (same_word(slice_trim(word), choice)) {
            buffer_printf(spelling, "%s%.*s", spelling->size > 0 ? "," : "", SLICE_PRINT(choice));
            return index;
        }
    }
    return -1;
}

/* Java writes small ones as 1.0E-4. */
static bool parse_ratio(const struct config_key *key, struct slice text, int64_t *value,
                        struct buffer *spelling, struct error *error)
{
    struct slice number = slice_trim(text);
    char *copy = slice_to_string(number);
    char *end;
    double ratio = strtod(copy, &end);
    bool whole = number.size > 0 && end == copy + number.size;
    memory_free(copy);
    if (!whole || !(ratio >= 0 && ratio <= 1))
        return error_set(error, ERROR_USAGE, "%s must be a number from 0 to 1, not '%.*s'",
                         key->name, SLICE_PRINT(text));
    *value = (int64_t)(ratio * CONFIG_RATIO_ONE + 0.5);
    buffer_printf(spelling, "%.9g", (double)*value / CONFIG_RATIO_ONE);
    return true;
}

static bool parse_replicas(const struct config_key *key, struct slice text, int64_t *value,
                           struct buffer *spelling, struct error *error)
{
    struct replica_list list = {0};
    if (!replica_list_parse(&list, text))
        return error_set(error, ERROR_USAGE,
                         "%s must be * or up to %d bytes of PARTITION:BROKER,..., not '%.*s'",
                         key->name, REPLICA_LIST_MAX_BYTES, SLICE_PRINT(text));
    *value = list.members.count;
    replica_list_free(&list);
    buffer_append(spelling, slice_trim(text));
    return true;
}

static bool parse(const struct config_key *key, struct slice text, int64_t *value,
                  struct buffer *spelling, struct error *error)
{
    if (key->type == CONFIG_RATIO)
        return parse_ratio(key, text, value, spelling, error);
    if (key->type == CONFIG_CHOICE && key->choices == NULL) {
        *value = 0;
        buffer_append(spelling, text);
        return (int64_t)text.size <= key->max ||
               error_set(error, ERROR_USAGE, "%s takes at most %" PRId64 " bytes", key->name,
                         key->max);
    }
    if (key->type == CONFIG_LIST && key->choices == NULL)
        return parse_replicas(key, text, value, spelling, error);
    if (key->choices == NULL) {
        if (!slice_to_int64(slice_trim(text), value) || *value < key->min || *value > key->max)
            return error_set(error, ERROR_USAGE,
                             "%s must be a whole number from %" PRId64 " to %" PRId64
                             ", not '%.*s'",
                             key->name, key->min, key->max, SLICE_PRINT(text));
        buffer_printf(spelling, "%" PRId64, *value);
        return true;
    }
    int index = -1;
    if (key->type == CONFIG_LIST) {
        *value = 0;
        for (struct slice rest = text, word;
             slice_split(&rest, ',', &word) && (index = find_choice(key, word, spelling)) >= 0;)
            *value |= INT64_C(1) << index;
    } else {
        *value = index = find_choice(key, text, spelling);
    }
    return index >= 0 || error_set(error, ERROR_USAGE, "%s must be %s, not '%.*s'", key->name,
                                   key->choices, SLICE_PRINT(text));
}

static void set_value(struct config *config, const struct config_key *key, struct slice text)
{
    int64_t value;
    struct buffer spelling = {0};
    struct error ignored;
    if (text.data == NULL)
        value = -1;
    if (text.data == NULL || parse(key, text, &value, &spelling, &ignored))
        memcpy((char *)config + key->offset, &value, sizeof value);
    buffer_free(&spelling);
}

struct config config_defaults(void)
{
    struct config config = {0};
    for (const struct config_key *key = config_keys; key->name; key++)
        set_value(&config, key, slice_text(key->initial));
    return config;
}

void config_apply(struct config *config, const struct settings *settings)
{
    bool by_time = false;
    bool by_count = false;
    for (const struct config_key *key = config_keys; settings->list.count > 0 && key->name; key++) {
        struct slice text = settings_get(settings, key);
        if (text.data == NULL)
            continue;
        set_value(config, key, text);
        by_time |= key->offset == offsetof(struct config, flush_ms);
        by_count |= key->offset == offsetof(struct config, flush_messages);
    }
    /* Whoever asks for a flush every so often does not mean one for every record too. */
    if (by_time && !by_count && config->flush_messages == 1)
        config->flush_messages = INT64_MAX;
}

static int32_t index_of(const struct settings *settings, const struct config_key *key)
{
    for (int32_t i = 0; i < settings->list.count; i++)
        if (slice_is(settings->list.items[i].name, key->name))
            return i;
    return -1;
}

static struct setting_record copy_record(struct slice name, struct slice value)
{
    return (struct setting_record){slice_copy(name), slice_copy(value)};
}

static void free_record(const struct setting_record *record)
{
    slice_free(record->name);
    slice_free(record->value);
}

struct slice settings_get(const struct settings *settings, const struct config_key *key)
{
    int32_t index = index_of(settings, key);
    return index < 0 ? SLICE_NULL : settings->list.items[index].value;
}

void settings_remove(struct settings *settings, const struct config_key *key)
{
    int32_t index = index_of(settings, key);
    if (index < 0)
        return;
    free_record(&settings->list.items[index]);
    ARRAY_REMOVE(settings->list, index, 1);
}

bool settings_put(struct settings *settings, const struct config_key *key, struct slice value,
                  struct error *error)
{
    struct buffer spelling = {0};
    bool valid = parse(key, value, &(int64_t){0}, &spelling, error);
    if (valid) {
        settings_remove(settings, key);
        int32_t index = 0;
        while (index < settings->list.count &&
               strcmp((const char *)settings->list.items[index].name.data, key->name) < 0)
            index++;
        *ARRAY_INSERT(settings->list, index) =
            copy_record(slice_text(key->name), buffer_slice(&spelling));
    }
    buffer_free(&spelling);
    return valid;
}

bool settings_put_daemon(struct settings *settings, struct slice name, struct slice value,
                         struct error *error)
{
    static const struct {
        const char *name;
        const char *in_ms;
        int64_t unit_ms;
    } coarse[] = {
        {"log.retention.hours", "log.retention.ms", HOUR_MS},
        {"log.retention.minutes", "log.retention.ms", MINUTE_MS},
        {"log.roll.hours", "log.roll.ms", HOUR_MS},
    };
    struct arena arena = {0};
    int64_t count;
    for (size_t i = 0; i < COUNT_OF(coarse); i++) {
        if (!same_word(name, slice_text(coarse[i].name)))
            continue;
        name = slice_text(coarse[i].in_ms);
        if (slice_to_int64(slice_trim(value), &count) && count >= 0)
            value = arena_printf(&arena, "%" PRId64, MIN(count, INT32_MAX) * coarse[i].unit_ms);
    }
    const struct config_key *key = config_find(name, true, error);
    bool valid = key && settings_put(settings, key, value, error);
    arena_free(&arena);
    return valid;
}

void settings_assign(struct settings *settings, const struct setting_record *records, int32_t count)
{
    struct settings copy = {0};
    for (int32_t i = 0; i < count; i++)
        *ARRAY_PUSH(copy.list) = copy_record(records[i].name, records[i].value);
    settings_free(settings);
    *settings = copy;
}

bool settings_equal(const struct settings *a, const struct settings *b)
{
    bool equal = a->list.count == b->list.count;
    for (int32_t i = 0; equal && i < a->list.count; i++)
        equal = slice_equal(a->list.items[i].name, b->list.items[i].name) &&
                slice_equal(a->list.items[i].value, b->list.items[i].value);
    return equal;
}

void settings_free(struct settings *settings)
{
    ARRAY_EACH (record, settings->list)
        free_record(record);
    ARRAY_FREE(settings->list);
}
