#include "base/uuid.h"

#include "base/random.h"

#include <sodium.h>

struct uuid uuid_random(void)
{
    struct uuid id;
    random_fill(&id, sizeof id);
    id.bytes[0] &= 0x7f; /* so that its text never starts with '-' and reads as an option */
    return id;
}

struct uuid_text uuid_format(struct uuid id)
{
    struct uuid_text result;
    sodium_bin2base64(result.text, sizeof result.text, id.bytes, sizeof id.bytes,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    return result;
}
