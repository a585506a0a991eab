#include "cluster/shippers.h"

static bool take(struct slice *rest, struct slice start)
{
    if (rest->size < start.size || !slice_equal(slice_make(rest->data, start.size), start))
        return false;
    *rest = slice_after(*rest, start.size);
    return true;
}

bool shippers_id_owns(struct slice id, struct slice key)
{
    struct slice topic;
    struct slice number;
    return slice_split(&key, '/', &topic) && slice_split(&key, '/', &number) && key.size > 0 &&
           take(&id, slice_text(SHIPPERS_ID_PREFIX)) && take(&id, key) &&
           take(&id, slice_text("/")) && slice_equal(id, topic);
}
