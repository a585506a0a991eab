#include "net/address.h"

#include <ctype.h>
#include <stdio.h>

static bool is_host(struct slice host, bool bracketed)
{
    for (size_t i = 0; i < host.size; i++) {
        uint8_t byte = host.data[i];
        if (!isalnum(byte) && !memchr("._-:%", byte, bracketed ? 5 : 3))
            return false;
    }
    return host.size > 0 && host.size < sizeof((struct address *)0)->host;
}

bool address_parse(struct slice text, int32_t default_port, struct address *address,
                   struct error *error)
{
    text = slice_trim(text);
    struct slice host = text;
    int64_t port = default_port;
    bool valid = text.size > 0;
    const uint8_t *colon = valid ? memrchr(text.data, ':', text.size) : NULL;
    if (colon && text.data[text.size - 1] != ']') {
        host.size = (size_t)(colon - text.data);
        valid = slice_to_int64(slice_after(text, host.size + 1), &port);
    }
    bool bracketed = host.size >= 2 && host.data[0] == '[' && host.data[host.size - 1] == ']';
    if (bracketed)
        host = slice_make(host.data + 1, host.size - 2);
    if (!valid || !is_host(host, bracketed) || port < 0 || port > UINT16_MAX)
        return error_set(error, ERROR_USAGE,
                         "'%.*s' is not an address; write HOST:PORT, or [HOST]:PORT for IPv6",
                         SLICE_PRINT(text));
    *address = address_make(host, (int32_t)port);
    return true;
}

bool address_parse_list(const char *text, int32_t default_port, struct address_list *list,
                        struct error *error)
{
    for (struct slice rest = slice_text(text), part; slice_split(&rest, ',', &part);)
        if (!address_parse(part, default_port, ARRAY_PUSH(list->addresses), error))
            return false;
    return true;
}

struct address address_make(struct slice host, int32_t port)
{
    struct address address = {.port = port};
    snprintf(address.host, sizeof address.host, "%.*s", SLICE_PRINT(host));
    return address;
}

struct address_text address_format(const struct address *address)
{
    struct address_text result;
    bool bracketed = strchr(address->host, ':') != NULL;
    snprintf(result.text, sizeof result.text, "%s%s%s:%d", bracketed ? "[" : "", address->host,
             bracketed ? "]" : "", address->port);
    return result;
}
