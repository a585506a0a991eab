#include "cli/ship/lookout.h"

#include "base/notice.h"
#include "cli/watch.h"

#include <errno.h>
#include <glob.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Files are watched one by one, so that writes to their neighbours wake nobody. */
#define FILE_EVENTS IN_MODIFY
#define DIRECTORY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR)

static void wake(void *owner)
{
    loop_stop(owner);
}

static void go_deaf(struct lookout *lookout)
{
    if (!lookout->deaf)
        notice("cannot watch files (%s), so new lines will be late; raise fs.inotify's limits",
               strerror(errno));
    lookout->deaf = true;
}

void lookout_open(struct lookout *lookout, struct loop *loop)
{
    *lookout = (struct lookout){.loop = loop, .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    lookout->watch = lookout->fd >= 0 ? watch_open(loop, lookout->fd, EPOLLIN, wake, loop) : NULL;
    if (lookout->watch == NULL)
        go_deaf(lookout);
}

void lookout_close(struct lookout *lookout)
{
    watch_close(lookout->watch);
    if (lookout->loop && lookout->fd >= 0)
        close(lookout->fd);
}

static void cover(struct lookout *lookout, const char *path, uint32_t events)
{
    if (inotify_add_watch(lookout->fd, path, events) < 0 && (errno == ENOSPC || errno == ENOMEM))
        go_deaf(lookout);
}

/* Climbs for as long as more directories could come to match. */
static void cover_ancestors(struct lookout *lookout, const char *pattern)
{
    struct arena arena = {0};
    for (bool settled = false; !settled;) {
        pattern = scope_parent(pattern, &arena);
        glob_t found = {0};
        glob(pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            cover(lookout, found.gl_pathv[i], DIRECTORY_EVENTS);
        settled = pattern[1] == '\0' || (found.gl_pathc > 0 && !glob_pattern_p(pattern, 1));
        globfree(&found);
    }
    arena_free(&arena);
}

void lookout_cover(struct lookout *lookout, const struct survey *survey, const struct scope *scope)
{
    if (lookout->watch == NULL)
        return;
    ARRAY_EACH (operand, scope->operands)
        cover_ancestors(lookout, operand->pattern);
    ARRAY_EACH (directory, survey->directories)
        cover(lookout, *directory, DIRECTORY_EVENTS);
    ARRAY_EACH (file, survey->files)
        if (!file->nameless && !file->content.packed)
            cover(lookout, file->path, FILE_EVENTS);
}

void lookout_collect(struct lookout *lookout)
{
    if (lookout->watch == NULL)
        return;
    _Alignas(struct inotify_event) uint8_t events[4 * KIB];
    for (ssize_t size; (size = read(lookout->fd, events, sizeof events)) > 0;) {
        for (const uint8_t *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            lookout->grown |= event->mask == IN_MODIFY;
            lookout->renamed |= event->mask != IN_MODIFY;
            at += sizeof *event + event->len;
        }
        if ((size_t)size < sizeof events / 2)
            break;
    }
    if (!lookout->grown && !lookout->renamed)
        watch_arm(lookout->watch);
}
