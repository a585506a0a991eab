#include "cli/grant.h"

#include "base/text.h"
#include "cluster/shippers.h"

#define NOTE_PREFIX "mq-auth"

/* So that a note, with the longest topic, fits a rule. */
#define NAME_MAX_BYTES 230

#define BIT(operation) (1U << ACL_##operation)

/* What a job is allowed, and what is denied to end it without ending another. */
static const struct job {
    const char *name;
    unsigned allowed_on_topic, denied_on_topic, allowed_on_group, denied_on_group;
} jobs[] = {
    [GRANT_PRODUCE] = {"produce", BIT(WRITE) | BIT(CREATE) | BIT(DESCRIBE_CONFIGS), BIT(WRITE), 0,
                       0},
    [GRANT_CONSUME] = {"consume", BIT(READ), BIT(READ), BIT(READ) | BIT(DELETE),
                       BIT(READ) | BIT(DELETE)},
    [GRANT_DESCRIBE] = {"describe", BIT(DESCRIBE) | BIT(DESCRIBE_CONFIGS),
                        BIT(DESCRIBE) | BIT(DESCRIBE_CONFIGS), BIT(DESCRIBE), BIT(DESCRIBE)},
    [GRANT_ADMIN] = {"admin", BIT(ALL), BIT(DELETE) | BIT(ALTER) | BIT(ALTER_CONFIGS), BIT(ALL),
                     BIT(DELETE)},
};

const char *grant_job_name(enum grant_job job)
{
    return jobs[job].name;
}

static bool has_star(struct slice pattern)
{
    return pattern.size > 0 && pattern.data[pattern.size - 1] == '*';
}

static struct slice stem_of(struct slice pattern)
{
    return slice_make(pattern.data, pattern.size - has_star(pattern));
}

static bool check_name(const char *option, struct slice pattern, struct error *error)
{
    size_t size = 0;
    for (size_t i = 0; i < pattern.size; i++)
        size += text_percent_byte(pattern.data + i).size;
    return pattern.data == NULL ||
           (size > 0 && size <= NAME_MAX_BYTES && !slice_find(stem_of(pattern), slice_text("*"))) ||
           error_set(error, ERROR_USAGE,
                     "%s takes 1 to %d bytes, of which %%, / and : count three, with a star only "
                     "at the end",
                     option, NAME_MAX_BYTES);
}

bool grant_check(const struct grant *grant, struct error *error)
{
    if (grant->group.data && grant->job == GRANT_PRODUCE)
        return error_set(error, ERROR_USAGE, "--group goes with consume, describe or admin");
    if (grant->shipper.data && grant->job != GRANT_PRODUCE)
        return error_set(error, ERROR_USAGE, "--resume goes with produce");
    if (!slice_is(grant->topic, "*") && !kafka_topic_name_check(stem_of(grant->topic), error))
        return error_wrap(error, "a pattern is a topic, or the start of one and then a star");
    return check_name("--group", grant->group, error) &&
           check_name("--resume", grant->shipper, error);
}

struct draft {
    struct rule_list *list;
    struct slice principal;
    enum kafka_acl_permission permission;
};

static void add_exactly(const struct draft *draft, enum kafka_acl_resource resource,
                        struct slice name, enum kafka_acl_pattern pattern, unsigned operations)
{
    for (int operation = ACL_ALL; operation <= ACL_IDEMPOTENT_WRITE; operation++)
        if (operations & 1U << operation)
            *ARRAY_PUSH(draft->list->rules) =
                (struct acl){(int8_t)resource,         name,
                             (int8_t)pattern,          draft->principal,
                             slice_text("*"),          (int8_t)operation,
                             (int8_t)draft->permission};
}

static void add(const struct draft *draft, enum kafka_acl_resource resource, struct slice pattern,
                unsigned operations)
{
    bool prefixed = has_star(pattern) && pattern.size > 1;
    add_exactly(draft, resource, prefixed ? stem_of(pattern) : pattern,
                prefixed ? ACL_PREFIXED : ACL_LITERAL, operations);
}

/* The transactional ids that have a name from `pattern` between `before` and `after`. */
static void add_ids(const struct draft *draft, const char *before, struct slice pattern,
                    const char *separator, struct slice after)
{
    bool open = has_star(pattern);
    after = open ? SLICE_NULL : after;
    char *name = text_percent(pattern);
    add(draft, ACL_TRANSACTIONAL_ID,
        arena_printf(&draft->list->arena, "%s%s%s%.*s", before, name, open ? "" : separator,
                     SLICE_PRINT(after)),
        BIT(WRITE));
    memory_free(name);
}

static void add_note(const struct draft *draft, const struct grant *grant)
{
    struct slice extra = grant->group.data ? grant->group : grant->shipper;
    add_exactly(draft, ACL_TRANSACTIONAL_ID,
                arena_printf(&draft->list->arena, NOTE_PREFIX "/%s/%.*s/%.*s",
                             jobs[grant->job].name, SLICE_PRINT(grant->topic), SLICE_PRINT(extra)),
                ACL_LITERAL, BIT(DESCRIBE));
}

void grant_expand(const struct grant *grant, struct slice principal,
                  enum kafka_acl_permission permission, struct rule_list *list)
{
    const struct draft *draft = &(struct draft){list, principal, permission};
    const struct job *job = &jobs[grant->job];
    bool allows = permission == ACL_ALLOW;
    struct slice any = slice_text("*");
    unsigned on_topic = allows ? job->allowed_on_topic : job->denied_on_topic;
    unsigned on_group = allows ? job->allowed_on_group : job->denied_on_group;
    add(draft, ACL_TOPIC, grant->topic, on_topic);
    if (allows && (grant->job == GRANT_PRODUCE || grant->job == GRANT_ADMIN))
        add_ids(draft, SHIPPERS_ATOMIC_PREFIX, grant->topic, "/", any);
    if (grant->group.data)
        add(draft, ACL_GROUP, grant->group, on_group);
    if (allows && grant->group.data && grant->job != GRANT_DESCRIBE)
        add_ids(draft, GRANT_STAGE_PREFIX, grant->group, ":", any);
    if (grant->shipper.data)
        add_ids(draft, SHIPPERS_ID_PREFIX, grant->shipper, "/", grant->topic);
    if (allows && grant->shipper.data)
        add(draft, ACL_TOPIC, slice_text(SHIPPERS_TOPIC),
            BIT(READ) | BIT(WRITE) | BIT(DESCRIBE_CONFIGS));
    if (grant->job >= GRANT_DESCRIBE && slice_equal(grant->topic, any) && !grant->group.data) {
        add(draft, ACL_CLUSTER, slice_text(ACL_CLUSTER_NAME), on_topic & ~BIT(DELETE));
        add(draft, ACL_GROUP, any, on_group);
        add(draft, ACL_TRANSACTIONAL_ID, any, allows && grant->job == GRANT_ADMIN ? BIT(ALL) : 0);
    }
    add_note(draft, grant);
}

bool grant_from_note(const struct acl *rule, struct grant *grant)
{
    struct slice rest = rule->resource_name;
    struct slice prefix;
    struct slice job;
    *grant = (struct grant){0};
    if (rule->resource_type != ACL_TRANSACTIONAL_ID || rule->operation != ACL_DESCRIBE ||
        rule->pattern_type != ACL_LITERAL || !slice_split(&rest, '/', &prefix) ||
        !slice_is(prefix, NOTE_PREFIX) || !slice_split(&rest, '/', &job) ||
        !slice_split(&rest, '/', &grant->topic))
        return false;
    while (grant->job < GRANT_ADMIN && !slice_is(job, jobs[grant->job].name))
        grant->job++;
    if (rest.size > 0)
        *(grant->job == GRANT_PRODUCE ? &grant->shipper : &grant->group) = rest;
    return slice_is(job, jobs[grant->job].name);
}

static bool holds(const struct rule_list *list, const struct acl *rule)
{
    ARRAY_EACH (each, list->rules)
        if (each->resource_type == rule->resource_type && each->operation == rule->operation &&
            each->pattern_type == rule->pattern_type &&
            each->permission_type == rule->permission_type &&
            slice_equal(each->resource_name, rule->resource_name) &&
            slice_equal(each->host, rule->host))
            return true;
    return false;
}

static bool stands_for(const struct grant *grant, const struct grant *noted)
{
    return grant->job == noted->job && slice_equal(grant->topic, noted->topic) &&
           (!grant->group.data || slice_equal(grant->group, noted->group)) &&
           (!grant->shipper.data || slice_equal(grant->shipper, noted->shipper));
}

void grant_revoke(const struct grant *grant, const struct rule_list *held, struct rule_list *doomed)
{
    struct rule_list going = {0};
    struct rule_list staying = {0};
    /* Its rules may have been made by another tool, which leaves no note. */
    grant_expand(grant, SLICE_NULL, ACL_ALLOW, &going);
    grant_expand(grant, SLICE_NULL, ACL_DENY, &going);
    struct grant noted;
    ARRAY_EACH (rule, held->rules)
        if (grant_from_note(rule, &noted))
            grant_expand(&noted, SLICE_NULL, (enum kafka_acl_permission)rule->permission_type,
                         stands_for(grant, &noted) ? &going : &staying);
    ARRAY_EACH (rule, held->rules)
        if (holds(&going, rule) && !holds(&staying, rule))
            *ARRAY_PUSH(doomed->rules) = *rule;
    rule_list_free(&going);
    rule_list_free(&staying);
}
