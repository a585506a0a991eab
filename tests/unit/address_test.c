#include "net/account.h"
#include "net/address.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <stdio.h>

static struct address address;
static struct error error;

TEST(an_address_may_leave_out_its_port_and_bracket_its_host)
{
    static const char *const cases[][2] = {
        {"host:1", "host:1"},       {" a-b_c.d \r\n", "a-b_c.d:9092"},
        {"[::1]", "[::1]:9092"},    {"[fe80::1%eth0]:65535", "[fe80::1%eth0]:65535"},
        {"1.2.3.4:0", "1.2.3.4:0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_OK(address_parse(slice_text(cases[i][0]), 9092, &address, &error));
        CHECK_TEXT(slice_text(address_format(&address).text), cases[i][1]);
    }
}

TEST(an_account_with_no_name_goes_by_its_number)
{
    char name[64];
    CHECK(account_name(0, name, sizeof name));
    CHECK_TEXT(slice_text(name), "root");
    CHECK(account_name(2000000000, name, sizeof name));
    CHECK_TEXT(slice_text(name), "2000000000");
}

TEST(what_is_no_address_is_a_usage_error)
{
    static const char *const bad[] = {"",    ":1",   "h:",   "h:-1",  "h:65536",   "h:1x",
                                      "::1", "[::1", "[]:1", "a b:1", "http://h:1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK(!address_parse(slice_text(bad[i]), 9092, &address, &error) &&
              error.kind == ERROR_USAGE);
    char host[256];
    memset(host, 'h', sizeof host);
    CHECK(!address_parse(SLICE_OF(host), 9092, &address, &error));
}

TEST(a_list_gives_each_address_in_order)
{
    struct address_list list = {0};
    CHECK_OK(address_parse_list("a:1, [::1]:2,c", 3, &list, &error));
    CHECK_EQUAL(list.addresses.count, 3);
    for (int i = 0; i < 3; i++)
        CHECK_EQUAL(list.addresses.items[i].port, i + 1);
    CHECK(!address_parse_list("a:1,,b:2", 3, &list, &error));
    ARRAY_FREE(list.addresses);
}

SEEDED_TEST(whatever_parses_prints_as_the_same_address, 2000)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s", seed % 2 ? "[2001:db8::1]:9092" : "broker-1.example:19092");
    dice_mutate(&(struct dice){seed}, &text);
    if (address_parse(buffer_slice(&text), 1, &address, &error)) {
        struct address again;
        CHECK_OK(address_parse(slice_text(address_format(&address).text), 2, &again, &error));
        CHECK(address_equal(&address, &again));
    }
    buffer_free(&text);
}
