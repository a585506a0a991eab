#include "client/seat.h"

#include "base/file.h"
#include "base/random.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SEATS_MAX 10000

/* Begins the name of each seat that this process can see, and of no other. */
static const char *machine(void)
{
    static char name[SEAT_NAME_MAX - 16];
    if (name[0])
        return name;
    struct buffer facts = {0};
    struct stat network;
    char boot[64];
    buffer_append(&facts, file_read_fact("/proc/sys/kernel/random/boot_id", boot, sizeof boot));
    if (facts.size > 0 && stat("/proc/self/ns/net", &network) == 0)
        buffer_append(&facts, SLICE_OF(network.st_ino));
    else
        random_fill(buffer_extend(&facts, 16), 16);
    uint8_t hash[crypto_generichash_BYTES_MIN];
    crypto_generichash(hash, sizeof hash, facts.data, facts.size, NULL, 0);
    buffer_free(&facts);
    struct utsname system;
    uname(&system);
    snprintf(name, sizeof name, "%s-%08x-", system.nodename, (uint32_t)bytes_load32(hash));
    return name;
}

static bool sit(struct seat *seat, const struct client *client, const char *group)
{
    char *key = memory_printf("%s %s %s", client->catalog.cluster_id, seat->name, group);
    uint8_t hash[crypto_generichash_BYTES_MIN];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)key, strlen(key), NULL, 0);
    memory_free(key);
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "\0mq-seat-"};
    sodium_bin2hex(strchr(address.sun_path + 1, '\0'), 2 * sizeof hash + 1, hash, sizeof hash);
    seat->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (seat->fd >= 0 && bind(seat->fd, (struct sockaddr *)&address, sizeof address) == 0)
        return true;
    seat_leave(seat);
    return false;
}

bool seat_take(struct seat *seat, const struct client *client, const char *group,
               struct error *error)
{
    for (int number = 0; number < SEATS_MAX; number++) {
        snprintf(seat->name, sizeof seat->name, "%s%d", machine(), number);
        snprintf(seat->instance_id, sizeof seat->instance_id, "%s.%d", seat->name, getpid());
        if (sit(seat, client, group))
            return true;
        if (errno != EADDRINUSE)
            break;
    }
    return error_system(error, "cannot make a local socket for group %s", group);
}

bool seat_take_from(struct seat *seat, const struct client *client, const char *group,
                    struct slice instance_id, const struct seat *own)
{
    *seat = (struct seat){.fd = -1};
    snprintf(seat->name, sizeof seat->name, "%.*s", SLICE_PRINT(instance_id));
    char *dot = strrchr(seat->name, '.');
    if (dot == NULL || strncmp(seat->name, machine(), strlen(machine())) != 0)
        return false;
    *dot = '\0';
    if (own && strcmp(seat->name, own->name) == 0)
        return !slice_is(instance_id, own->instance_id);
    return sit(seat, client, group);
}

void seat_leave(struct seat *seat)
{
    if (seat->fd >= 0)
        close(seat->fd);
    seat->fd = -1;
}
