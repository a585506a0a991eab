#include "cli/suggest.h"

#include "cli/session.h"
#include "client/groups.h"
#include "client/topic_list.h"
#include "cluster/config.h"

/* The cluster's own are left out until the user begins to type one. */
static void offer_topics(struct completion *completion, struct client *client)
{
    struct topic_list found = {0};
    if (topic_list_find(client, NULL, 0, completion->begun.size > 0, &found, &(struct error){0}))
        ARRAY_EACH (topic, found.topics)
            complete_offer(completion, slice_text((*topic)->name), NULL);
    ARRAY_FREE(found.topics);
}

static void offer_groups(struct completion *completion, struct client *client)
{
    struct group_views views = {0};
    if (groups_survey(client, &views, &(struct error){0}))
        ARRAY_EACH (view, views.list)
            complete_offer(completion, view->described.group_id, NULL);
    group_views_free(&views);
}

static void ask_cluster(struct completion *completion,
                        void (*offer)(struct completion *completion, struct client *client))
{
    struct client *client = session_open(false, &(struct error){0});
    if (client == NULL)
        return;
    offer(completion, client);
    client_destroy(client);
}

/* The shells drop what is offered twice. */
static bool offer_profile(void *completion, struct setting setting, struct error *error)
{
    (void)error;
    complete_offer(completion, slice_text(setting.section), NULL);
    return true;
}

static void offer_topic_settings(struct completion *completion, const char *ending)
{
    struct arena arena = {0};
    for (const struct config_key *key = config_keys; key->name; key++)
        if (key->scope == SCOPE_TOPIC)
            complete_offer(completion, arena_printf(&arena, "%s%s", key->name, ending), NULL);
    arena_free(&arena);
}

void suggest_for_tool(struct completion *completion, struct slice placeholder)
{
    if (slice_is(placeholder, "TOPIC"))
        ask_cluster(completion, offer_topics);
    else if (slice_is(placeholder, "GROUP") || complete_is_for(completion, "group"))
        ask_cluster(completion, offer_groups);
    else if (complete_is_for(completion, "profile") || complete_is_for(completion, "from-profile"))
        session_visit_file(offer_profile, completion);
    else if (complete_is_for(completion, "mechanism"))
        complete_offer_choices(completion, slice_text("SCRAM-SHA-256|SCRAM-SHA-512|PLAIN"));
    else if (complete_is_for(completion, "set"))
        offer_topic_settings(completion, "=");
    else if (complete_is_for(completion, "unset"))
        offer_topic_settings(completion, "");
}
