#include "base/file.h"
#include "base/text.h"
#include "cli/grant.h"
#include "cluster/access.h"
#include "cluster/shippers.h"
#include "record/seal.h"
#include "unit/test.h"

#include <sys/mman.h>
#include <unistd.h>

/* The exchange in RFC 7677, section 3. */
#define NONCE "rOprNGfwEbeRWgbNEkqO"
#define WHOLE_NONCE NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"

TEST(scram_gives_the_proof_and_takes_the_signature_of_the_standard)
{
    struct scram scram = {.verifier.mechanism = SASL_SCRAM_SHA_256};
    struct buffer out = {0};
    struct error error;
    buffer_printf(&scram.header, "n,,");
    buffer_printf(&scram.nonce, NONCE);
    buffer_printf(&scram.transcript, "n=user,r=" NONCE);
    CHECK_OK(scram_client_prove(&scram,
                                slice_text("r=" WHOLE_NONCE ",s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"),
                                slice_text("pencil"), &out, &error));
    CHECK_TEXT(buffer_slice(&out),
               "c=biws,r=" WHOLE_NONCE ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
    CHECK_OK(scram_client_check(
        &scram, slice_text("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="), &error));
    CHECK(!scram_client_check(&scram, slice_text("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="),
                              &error));
    CHECK(scram_check_password(&scram.verifier, slice_text("pencil")));
    CHECK(!scram_check_password(&scram.verifier, slice_text("pen")));
    buffer_free(&out);
    scram_free(&scram);
}

static struct access granted;

static struct grant form(enum grant_job job, const char *topic, const char *group)
{
    return (struct grant){.job = job, .topic = slice_text(topic), .group = slice_text(group)};
}

static void give(enum kafka_acl_permission permission, const char *principal, struct grant grant)
{
    struct rule_list list = {0};
    struct error error;
    grant_expand(&grant, slice_text(principal), permission, &list);
    ARRAY_EACH (rule, list.rules) {
        CHECK_OK(access_rule_check(rule, &error));
        access_add_rule(&granted, rule);
    }
    rule_list_free(&list);
}

static void take_back(struct grant grant)
{
    struct rule_list held = {.rules = {.items = granted.rules.items, .count = granted.rules.count}};
    struct rule_list doomed = {0};
    grant_revoke(&grant, &held, &doomed);
    ARRAY_EACH (rule, doomed.rules)
        CHECK(access_remove_rule(&granted, rule));
    rule_list_free(&doomed);
}

static bool may(const char *user, enum kafka_acl_operation operation,
                enum kafka_acl_resource resource, const char *name)
{
    return access_allows(
        &granted, &(struct access_question){user, "::1", operation, resource, slice_text(name)});
}

TEST(a_rule_allows_its_own_user_operation_and_names_unless_another_denies)
{
    give(ACL_ALLOW, "User:a", form(GRANT_CONSUME, "logs-*", NULL));
    give(ACL_DENY, "User:*", form(GRANT_CONSUME, "logs-auth", NULL));
    CHECK(may("a", ACL_READ, ACL_TOPIC, "logs-web"));
    CHECK(may("a", ACL_DESCRIBE, ACL_TOPIC, "logs-web"));
    CHECK(may("a", ACL_READ, ACL_TOPIC, "logs-auth2"));
    CHECK(!may("a", ACL_READ, ACL_TOPIC, "logs-auth"));
    CHECK(!may("a", ACL_READ, ACL_TOPIC, "logs"));
    CHECK(!may("a", ACL_WRITE, ACL_TOPIC, "logs-web"));
    CHECK(!may("a", ACL_READ, ACL_GROUP, "logs-web"));
    CHECK(!may("ab", ACL_READ, ACL_TOPIC, "logs-web"));
    access_free(&granted);
}

TEST(a_rule_that_two_forms_need_goes_with_the_last)
{
    give(ACL_ALLOW, "User:a", form(GRANT_CONSUME, "t", "g"));
    give(ACL_ALLOW, "User:a", form(GRANT_CONSUME, "t", "h"));
    give(ACL_ALLOW, "User:a", form(GRANT_CONSUME, "u", "g"));
    take_back(form(GRANT_CONSUME, "t", "g"));
    CHECK(may("a", ACL_READ, ACL_TOPIC, "t") && may("a", ACL_READ, ACL_GROUP, "g"));
    take_back(form(GRANT_CONSUME, "t", NULL));
    CHECK(!may("a", ACL_READ, ACL_TOPIC, "t") && !may("a", ACL_READ, ACL_GROUP, "h"));
    CHECK(may("a", ACL_WRITE, ACL_TRANSACTIONAL_ID, "mq-consume:g:1"));
    CHECK(!may("a", ACL_WRITE, ACL_TRANSACTIONAL_ID, "mq-consume:gg:1"));
    take_back(form(GRANT_CONSUME, "u", NULL));
    CHECK_EQUAL(granted.rules.count, 0);
    access_free(&granted);
}

TEST(a_group_gets_the_transactional_ids_of_no_other_whatever_their_names)
{
    static const char *const groups[] = {"g", "g:", "g:x", "g%3Ax", "g%"};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        give(ACL_ALLOW, "User:a", form(GRANT_CONSUME, "t", groups[i]));
        for (size_t j = 0; j < COUNT_OF(groups); j++) {
            char *name = text_percent(slice_text(groups[j]));
            char *id = memory_printf("mq-consume:%s:1", name);
            CHECK_EQUAL(may("a", ACL_WRITE, ACL_TRANSACTIONAL_ID, id), i == j);
            memory_free(id);
            memory_free(name);
        }
        take_back(form(GRANT_CONSUME, "t", NULL));
    }
    access_free(&granted);
}

TEST(a_position_belongs_to_one_shipper_of_one_topic)
{
    struct slice id = slice_text("mq-resume/a%2Fb/t");
    CHECK(shippers_id_owns(id, slice_text("t/1/a/b")));
    CHECK(!shippers_id_owns(id, slice_text("t/1/a")));
    CHECK(!shippers_id_owns(id, slice_text("t/1/a%2Fb")));
    CHECK(!shippers_id_owns(id, slice_text("u/1/a/b")));
    CHECK(!shippers_id_owns(id, slice_text("t/1")));
    CHECK(!shippers_id_owns(id, SLICE_NULL));
}

static struct seal *seal_with(char digit)
{
    char hex[64];
    int fd = memfd_create("key", 0);
    CHECK_EQUAL(write(fd, memset(hex, digit, sizeof hex), sizeof hex), sizeof hex);
    struct seal *seal;
    struct error error;
    CHECK_OK(seal_load(path_format("/proc/self/fd/%d", fd).text, &seal, &error));
    close(fd);
    return seal;
}

TEST(a_sealed_value_does_not_open_with_any_bit_changed_or_under_another_key)
{
    struct seal *seal = seal_with('1');
    struct seal *other = seal_with('2');
    struct error error;
    struct record sealed = {.key = slice_text("k"), .value = slice_text("plain")};
    seal_record(seal, &sealed);
    uint8_t *bytes = memory_copy(sealed.value.data, sealed.value.size);
    struct record record = {.key = sealed.key, .value = slice_make(bytes, sealed.value.size)};
    for (size_t bit = 0; bit < 8 * sealed.value.size; bit++) {
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        CHECK(!seal_open_record(seal, &record, &error));
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    CHECK(!seal_open_record(seal, &(struct record){.value = record.value}, &error));
    CHECK(!seal_open_record(other, &record, &error));
    CHECK_OK(seal_open_record(seal, &record, &error));
    CHECK_TEXT(record.value, "plain");
    memory_free(bytes);
    seal_free(seal);
    seal_free(other);
}
