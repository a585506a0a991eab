#include "cluster/shippers.h"

#include "base/text.h"

static bool take(struct slice *rest, struct slice start)
{
    if (!text_starts_with(*rest, start))
        return false;
    *rest = slice_after(*rest, start.size);
    return true;
}

static bool take_name(struct slice *rest, struct slice name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!take(rest, text_percent_byte(name.data + i)))
            return false;
    return true;
}

bool shippers_id_owns(struct slice id, struct slice key)
{
    struct slice topic;
    struct slice number;
    return slice_split(&key, '/', &topic) && slice_split(&key, '/', &number) && key.size > 0 &&
           take(&id, slice_text(SHIPPERS_ID_PREFIX)) && take_name(&id, key) &&
           take(&id, slice_text("/")) && slice_equal(id, topic);
}
