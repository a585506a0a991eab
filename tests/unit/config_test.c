/* The table of settings. */
#include "cluster/config.h"
#include "cluster/replica_list.h"

#include "unit/test.h"

#include <inttypes.h>
#include <stdio.h>

static struct settings settings;
static struct error error;

static struct config with(const char *name, const char *value)
{
    struct config config = config_defaults();
    CHECK_OK(settings_put_daemon(&settings, slice_text(name), slice_text(value), &error));
    config_apply(&config, &settings);
    return config;
}

static bool takes_number(const struct config_key *key, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    return settings_put(&settings, key, slice_text(text), &error);
}

TEST(each_name_finds_its_own_key_and_each_default_is_valid_as_written)
{
    for (const struct config_key *key = config_keys; key->name; key++) {
        CHECK(key->daemon_name == NULL ||
              config_find(slice_text(key->daemon_name), true, &error) == key);
        CHECK((config_find(slice_text(key->name), false, &error) == key) ==
              (key->scope == SCOPE_TOPIC));
        if (key->initial == NULL)
            continue;
        CHECK_OK(settings_put(&settings, key, slice_text(key->initial), &error));
        CHECK_TEXT(settings_get(&settings, key), key->initial);
    }
    settings_free(&settings);
}

TEST(no_two_keys_with_an_effect_share_a_field)
{
    for (const struct config_key *key = config_keys; key->name; key++)
        for (const struct config_key *other = config_keys; other < key; other++)
            CHECK(key->offset != other->offset || key->offset == offsetof(struct config, ignored));
}

TEST(each_number_is_taken_up_to_its_limits_and_no_further)
{
    for (const struct config_key *key = config_keys; key->name; key++) {
        if (key->type != CONFIG_INT && key->type != CONFIG_LONG)
            continue;
        CHECK(takes_number(key, key->min) && takes_number(key, key->max));
        CHECK(key->min == INT64_MIN || !takes_number(key, key->min - 1));
        CHECK(key->max == INT64_MAX || !takes_number(key, key->max + 1));
    }
    settings_free(&settings);
}

TEST(a_bad_value_names_its_key_and_changes_nothing)
{
    static const char *const bad[] = {"", " ", "1x", "99999999999999999999", ",", "nan"};
    for (const struct config_key *key = config_keys; key->name; key++) {
        bool may_be_empty = key->initial && key->initial[0] == '\0';
        for (size_t i = may_be_empty ? 2 : 0;
             (key->choices || key->type != CONFIG_CHOICE) && i < COUNT_OF(bad); i++) {
            CHECK(!settings_put(&settings, key, slice_text(bad[i]), &error));
            CHECK_CONTAINS(error.message, key->name);
            CHECK(error.kind == ERROR_USAGE && settings.list.count == 0);
        }
    }
}

TEST(a_list_of_replicas_holds_what_it_names_and_a_star_holds_all)
{
    struct replica_list list = {0};
    CHECK(replica_list_parse(&list, slice_text("7:1, 0:2147483647 ,0:3")));
    CHECK(replica_list_has(&list, 7, 1) && replica_list_has(&list, 0, 3) &&
          replica_list_has(&list, 0, INT32_MAX));
    CHECK(!replica_list_has(&list, 1, 7) && !replica_list_has(&list, 0, 1) &&
          !replica_list_has(&list, 8, 1));
    CHECK(replica_list_parse(&list, slice_text(" * ")) && replica_list_has(&list, 5, 5));
    static const char *const bad[] = {"1",    "1:",   ":1",    "1:2:3",
                                      "1:2,", "-1:2", "*,1:2", "1:2147483648"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK(!replica_list_parse(&list, slice_text(bad[i])) && !replica_list_has(&list, 1, 2));
}

TEST(letter_case_blanks_and_order_make_no_difference)
{
    with("log.message.timestamp.type", "LogAppendTime");
    with("num.partitions", "4");
    struct settings plain = settings;
    settings = (struct settings){0};
    with("NUM.partitions", " 4\r");
    CHECK_EQUAL(with("log.message.timestamp.type", "logappendtime ").timestamp_type,
                TIMESTAMP_LOG_APPEND);
    CHECK(settings_equal(&plain, &settings));
    settings_free(&plain);
    settings_free(&settings);
}

TEST(a_topics_name_for_a_setting_leads_to_the_daemons)
{
    CHECK(config_find(slice_text("retention.ms"), true, &error) == NULL);
    CHECK_CONTAINS(error.message, "is called log.retention.ms");
}

TEST(hours_and_minutes_become_milliseconds)
{
    CHECK_EQUAL(with("log.retention.hours", "2").retention_ms, 7200000);
    CHECK_EQUAL(with("log.retention.minutes", "-1").retention_ms, -1);
    settings_free(&settings);
}

TEST(asking_for_a_flush_by_time_alone_ends_the_flush_for_each_record)
{
    CHECK_EQUAL(config_defaults().flush_messages, 1);
    CHECK_EQUAL(with("log.flush.interval.ms", "100").flush_messages, INT64_MAX);
    CHECK_EQUAL(with("log.flush.interval.messages", "1").flush_messages, 1);
    settings_free(&settings);
}
