/* The names under which mq-produce --resume keeps its positions. Tools and brokers
 * share them, since a broker lets each shipper write only its own. */
#pragma once

#include "base/slice.h"

#define SHIPPERS_TOPIC "__mq_sources"

/* A transactional id goes on with NAME/TOPIC. The name comes first, through text_percent(), so
 * that one access rule can give a shipper many topics and no other shipper's name. */
#define SHIPPERS_ID_PREFIX "mq-resume/"

/* That of an --atomic run goes on with TOPIC/RANDOM. One rule covers all writers of the topic, so
 * only its being secret keeps them from ending each other's runs. */
#define SHIPPERS_ATOMIC_PREFIX "mq-atomic/"

/* Whether a position, whose key is TOPIC/NUMBER/NAME, is that transactional id's. */
bool shippers_id_owns(struct slice id, struct slice key);
