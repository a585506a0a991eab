/* usage: faulty-disk DIRECTORY SEED
 *
 * Mounts an empty volume, and obeys one line of standard input at a time. It answers each with a
 * number: how many calls it has failed so far, unless the command says otherwise.
 *
 *   errors 0         changes nothing
 *   sync 0           makes everything last
 *   space PAGES      leaves so many free; -1 for no limit
 *   slow MS          has each flush take up to so long
 *   fail-writes 0|1
 *   fail-flush 0|1   fails the next one, and loses the bytes that it was to flush
 *   stop CALLS       hangs at that change or flush from now, or at once for 0
 *   cut 0|1          loses power and mounts again: 0 drops all that was not flushed, 1 keeps, drops
 *                    and tears it by chance. Answers with how many changes were at stake.
 */
#include "fault/torture/volume.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *directory;
static struct fuse_session *session;

static void mount_volume(void)
{
    char name[] = "faulty-disk";
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){name});
    session = fuse_session_new(&arguments, &volume_operations, sizeof volume_operations, NULL);
    fuse_opt_free_args(&arguments);
    if (session == NULL || fuse_session_mount(session, directory) != 0)
        errx(1, "cannot mount %s", directory);
    /* A call is withdrawn if its process is killed between the poll and the read. */
    fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK);
}

/* The page cache goes with the mount. */
static int64_t cut_power(bool tears)
{
    ARRAY_EACH (held, volume.held)
        fuse_reply_none(held->request);
    ARRAY_FREE(volume.held);
    fuse_session_unmount(session);
    fuse_session_destroy(session);

    int64_t unflushed = volume.tree->moves.count;
    ARRAY_EACH (node, volume.tree->nodes) {
        unflushed += (*node)->content.edits.count;
        (*node)->opened = 0;
    }
    tree_lose_power(volume.tree, &volume.dice, !tears);
    volume.stopped = false;
    volume.stops_in = 0;
    mount_volume();
    return unflushed;
}

static int64_t obey(const char *command, int64_t amount)
{
    if (!strcmp(command, "cut"))
        return cut_power(amount);
    if (!strcmp(command, "sync")) {
        tree_flush(volume.tree, NULL);
    } else if (!strcmp(command, "space")) {
        volume.capacity_pages = amount < 0 ? 0 : MAX(tree_used_pages(volume.tree) + amount, 1);
    } else if (!strcmp(command, "slow")) {
        volume.slowest_flush_ms = amount;
    } else if (!strcmp(command, "fail-writes")) {
        volume.fails_writes = amount;
    } else if (!strcmp(command, "fail-flush")) {
        volume.fails_flush = amount;
    } else if (!strcmp(command, "stop")) {
        volume.stops_in = amount;
        volume.stopped |= amount == 0;
    } else if (strcmp(command, "errors") != 0) {
        errx(2, "there is no command %s", command);
    }
    return volume.errors;
}

static bool take_command(void)
{
    char line[64];
    char *blank = fgets(line, sizeof line, stdin) ? strchr(line, ' ') : NULL;
    if (blank == NULL)
        return false;
    *blank = '\0';
    dprintf(STDOUT_FILENO, "%" PRId64 "\n", obey(line, strtoll(blank + 1, NULL, 10)));
    return true;
}

static void take_call(void)
{
    static struct fuse_buf call;
    int size = fuse_session_receive_buf(session, &call);
    if (size > 0)
        fuse_session_process_buf(session, &call);
    else if (size != -EAGAIN && size != -EINTR)
        errx(1, "%s is no longer mounted", directory);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: faulty-disk DIRECTORY SEED");
    directory = argv[1];
    volume.tree = tree_create();
    volume.dice.state = strtoull(argv[2], NULL, 10);
    mount_volume();
    for (;;) {
        struct pollfd inputs[] = {
            {.fd = STDIN_FILENO, .events = POLLIN},
            {.fd = volume.stopped ? -1 : fuse_session_fd(session), .events = POLLIN},
        };
        poll(inputs, COUNT_OF(inputs), volume_finish_flushes());
        if (inputs[1].revents)
            take_call();
        if (inputs[0].revents && !take_command())
            break;
    }
    fuse_session_unmount(session);
    return 0;
}
