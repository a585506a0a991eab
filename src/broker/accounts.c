#include "broker/accounts.h"

#include "broker/peer.h"
#include "net/account.h"

#include <limits.h>

struct account_lookup {
    struct broker *broker; /* NULL once that has closed */
    uid_t account;
    bool answered;
    char name[LOGIN_NAME_MAX];
};

static void start_next(struct broker *broker);

static void look_up(void *owner)
{
    struct account_lookup *lookup = owner;
    lookup->answered = account_name(lookup->account, lookup->name, sizeof lookup->name);
}

/* Under its number, an account would escape the rules that deny its name something. */
static void on_looked_up(void *owner)
{
    struct account_lookup *lookup = owner;
    struct broker *broker = lookup->broker;
    if (broker) {
        LIST_EACH (peer, &broker->accounts.waiting, struct peer, account_link) {
            if (channel_prove(peer->channel).account != lookup->account)
                continue;
            list_remove(&peer->account_link);
            if (lookup->answered)
                peer->account_name = slice_to_string(slice_text(lookup->name));
            peer_start(peer);
        }
        broker->accounts.lookup = NULL;
        start_next(broker);
    }
    memory_free(lookup);
}

static void start_next(struct broker *broker)
{
    struct accounts *accounts = &broker->accounts;
    const struct peer *first = LIST_ITEM(accounts->waiting.first, struct peer, account_link);
    if (accounts->lookup || first == NULL)
        return;
    accounts->lookup = MEMORY_NEW(struct account_lookup);
    accounts->lookup->broker = broker;
    accounts->lookup->account = channel_prove(first->channel).account;
    job_submit(broker->loop, LANE_COMPUTE, look_up, on_looked_up, accounts->lookup);
}

void accounts_name(struct peer *peer)
{
    list_append(&peer->broker->accounts.waiting, &peer->account_link);
    start_next(peer->broker);
}

void accounts_close(struct accounts *accounts)
{
    if (accounts->lookup)
        accounts->lookup->broker = NULL;
    accounts->lookup = NULL;
}
