#include "cli/ship/track.h"

static struct slice own(struct slice text)
{
    return slice_text(slice_to_string(text));
}

static void disown(struct trail *trail)
{
    memory_free((void *)trail->origin.data);
    memory_free((void *)trail->path.data);
}

struct track *track_add(struct tracks *tracks, int64_t number, const struct trail *trail)
{
    int32_t index = tracks->list.count;
    if (number == 0)
        number = index > 0 ? ARRAY_LAST(tracks->list)->number + 1 : 1;
    while (index > 0 && tracks->list.items[index - 1]->number > number)
        index--;
    struct track *track = MEMORY_NEW(struct track);
    *track = (struct track){.trail = *trail, .number = number};
    track->trail.origin = own(trail->origin);
    track->trail.path = own(trail->path);
    *ARRAY_INSERT(tracks->list, index) = track;
    return track;
}

void track_place(struct track *track, const char *origin, const char *path, enum trail_role role)
{
    struct trail *trail = &track->trail;
    if (slice_is(trail->origin, origin) && slice_is(trail->path, path) && trail->role == (int)role)
        return;
    struct trail before = *trail;
    trail->origin = own(slice_text(origin));
    trail->path = own(slice_text(path));
    trail->role = (int8_t)role;
    track->dirty = true;
    disown(&before);
}

void tracks_settle(struct tracks *tracks)
{
    int32_t kept = 0;
    ARRAY_EACH (each, tracks->list) {
        struct track *track = *each;
        track->dirty = false;
        if (track->dropped) {
            disown(&track->trail);
            memory_free(track);
        } else {
            tracks->list.items[kept++] = track;
        }
    }
    tracks->list.count = kept;
}

void tracks_free(struct tracks *tracks)
{
    ARRAY_EACH (track, tracks->list)
        (*track)->dropped = true;
    tracks_settle(tracks);
    ARRAY_FREE(tracks->list);
}
