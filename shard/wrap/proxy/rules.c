#include "shard/wrap/proxy/rules.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

struct sf_proxy_session sf_session_copy(struct sf_arena *arena,
                                        const struct sf_proxy_session *session)
{
    struct sf_proxy_session copy = *session;
    struct sf_selector *selector = NULL;
    if (sf_selector_parse(sf_selector_text(session->selector), &selector, NULL) != SF_OK)
        abort(); /* a selector's own text parses */
    copy.selector = sf_selector_keep(arena, selector);
    copy.hidden = sf_arena_strdup(arena, session->hidden);

    struct sf_sharded_kind *kinds = sf_arena_alloc(arena, copy.kind_count + 1, sizeof *kinds);
    for (size_t i = 0; i < copy.kind_count; i++) {
        kinds[i] = session->kinds[i];
        kinds[i].group = sf_arena_strdup(arena, kinds[i].group);
        kinds[i].plural = sf_arena_strdup(arena, kinds[i].plural);
        kinds[i].kind = sf_arena_strdup(arena, kinds[i].kind);
    }
    copy.kinds = kinds;

    struct sf_lease_alias *leases = sf_arena_alloc(arena, copy.lease_count + 1, sizeof *leases);
    for (size_t i = 0; i < copy.lease_count; i++) {
        leases[i].namespace_name = sf_arena_strdup(arena, session->leases[i].namespace_name);
        leases[i].name = sf_arena_strdup(arena, session->leases[i].name);
        leases[i].shard_name = sf_arena_strdup(arena, session->leases[i].shard_name);
    }
    copy.leases = leases;
    return copy;
}

/* ---- What a request is about. ---- */

static bool is_common_to_all(const struct sf_target *target)
{
    static const struct sf_sharded_kind common[] = {
        {"", "namespaces"},
        {"", "events"},
        {"events.k8s.io", "events"},
        {"coordination.k8s.io", "leases"},
        {"apiextensions.k8s.io", "customresourcedefinitions"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(common); i++) {
        if (sf_same(common[i].plural, target->plural) && sf_same(common[i].group, target->group))
            return true;
    }
    return !*target->plural;
}

const struct sf_sharded_kind *sf_session_kind(struct sf_arena *arena,
                                              const struct sf_proxy_session *session,
                                              const struct sf_target *target)
{
    if (!session->kind_count && !is_common_to_all(target)) {
        struct sf_sharded_kind *any = sf_arena_alloc(arena, 1, sizeof *any);
        *any = (struct sf_sharded_kind){target->group, target->plural, .is_child = true};
        return any;
    }
    for (size_t i = 0; i < session->kind_count; i++) {
        const struct sf_sharded_kind *kind = &session->kinds[i];
        if (sf_same(kind->plural, target->plural) && sf_same(kind->group, target->group))
            return kind;
    }
    return NULL;
}

bool sf_target_is_of_leases(const struct sf_target *target)
{
    return sf_same(target->plural, "leases") && sf_same(target->group, "coordination.k8s.io");
}

bool sf_target_is_review(const struct sf_target *target)
{
    return sf_same(target->group, "authentication.k8s.io") ||
           sf_same(target->group, "authorization.k8s.io");
}

const struct sf_lease_alias *sf_session_alias(const struct sf_proxy_session *session,
                                              const struct sf_target *target, const char *name)
{
    for (size_t i = 0; sf_target_is_of_leases(target) && i < session->lease_count; i++) {
        const struct sf_lease_alias *alias = &session->leases[i];
        if (sf_same(alias->namespace_name, target->namespace_name) &&
            (!name || sf_same(alias->name, name) || sf_same(alias->shard_name, name)))
            return alias;
    }
    return NULL;
}

static bool refers_to(sf_value reference, const struct sf_sharded_kind *kind)
{
    char group[320];
    sf_json_copy_string(sf_member(reference, "apiVersion"), group, sizeof group);
    char *slash = strchr(group, '/');
    *(slash ? slash : group) = '\0';
    return kind->kind && sf_string_is(sf_member(reference, "kind"), kind->kind) &&
           sf_same(group, kind->group);
}

const struct sf_sharded_kind *sf_session_owner(const struct sf_proxy_session *session,
                                               sf_value metadata, sf_value *reference)
{
    SF_EACH (entry, sf_member(metadata, "ownerReferences")) {
        if (!sf_to_bool(sf_member(entry.value, "controller"), false))
            continue;
        *reference = entry.value;
        for (size_t i = 0; i < session->kind_count; i++) {
            if (session->kinds[i].is_main && refers_to(entry.value, &session->kinds[i]))
                return &session->kinds[i];
        }
    }
    return NULL;
}

/* ---- The URL. ---- */

/* Some clients follow their Lease by a watch of that one name. NULL if this is no such watch. */
static const char *rename_in_fields(struct sf_arena *arena, const struct sf_proxy_session *session,
                                    const struct sf_target *target)
{
    static const char field[] = "metadata.name=";
    const char *fields = sf_target_query(target, "fieldSelector");
    const char *name = fields ? strstr(fields, field) : NULL;
    if (!name)
        return NULL;
    name += strlen(field);
    name += *name == '=';
    int size = (int)strcspn(name, ",");
    const struct sf_lease_alias *alias =
        sf_session_alias(session, target, sf_arena_format(arena, "%.*s", size, name));
    return alias ? sf_arena_format(arena, "%.*s%s%s", (int)(name - fields), fields,
                                   alias->shard_name, name + size)
                 : NULL;
}

/* A server that lags would show a restarted command the objects that have just left its shard. A
 * plain watch is left alone: with no version, one can stay silent on an old etcd. */
static bool accepts_any_version(const struct sf_target *target)
{
    return sf_same(sf_target_query(target, "resourceVersion"), "0") &&
           (!sf_target_is_watch(target) ||
            sf_same(sf_target_query(target, "sendInitialEvents"), "true"));
}

sf_status sf_session_edit_target(struct sf_arena *arena, const struct sf_proxy_session *session,
                                 const struct sf_target *target, bool is_read, bool is_delete,
                                 struct sf_target_edit *edit, struct sf_error *err)
{
    *edit = (struct sf_target_edit){0};
    const struct sf_lease_alias *alias = sf_session_alias(session, target, target->name);
    bool is_of_many = (is_read || is_delete) && (!*target->name || target->has_watch_prefix);
    if (alias)
        edit->name = alias->shard_name;
    else if (is_of_many && sf_session_alias(session, target, NULL))
        edit->field_selector = rename_in_fields(arena, session, target);

    const char *selector = sf_selector_text(session->selector);
    if (is_of_many && *selector && !alias && !edit->field_selector &&
        sf_session_kind(arena, session, target)) {
        edit->label_selector =
            session->hidden ? sf_arena_format(arena, "%s,%s", selector, session->hidden) : selector;
        edit->is_fresh = accepts_any_version(target);
    }
    if (target->has_bad_pair && (edit->label_selector || edit->field_selector))
        return sf_fail(err, SF_EINVAL, "the query has a broken %% escape or a bare \";\"");
    return SF_OK;
}

/* ---- Objects. ---- */

static bool has_any_key(const struct sf_selector *selector, sf_value labels)
{
    for (size_t i = 0; sf_selector_key(selector, i); i++) {
        if (sf_is_set(sf_member(labels, sf_selector_key(selector, i))))
            return true;
    }
    return false;
}

enum sf_standing sf_session_standing(const struct sf_proxy_session *session, sf_value labels)
{
    if (sf_selector_matches(session->selector, labels))
        return SF_STANDING_OURS;
    return has_any_key(session->selector, labels) ? SF_STANDING_FOREIGN : SF_STANDING_UNLABELLED;
}

bool sf_standing_allows_write(enum sf_standing standing, const struct sf_sharded_kind *kind)
{
    return standing != SF_STANDING_FOREIGN &&
           (standing != SF_STANDING_UNLABELLED || !kind->is_main);
}

static bool needs_stamp(const struct sf_proxy_session *session, const struct sf_stamp_facts *facts)
{
    if (sf_selector_matches(session->selector, facts->labels))
        return false;
    if (facts->is_owned && (facts->kind->is_child || !session->has_ring))
        return true;
    /* With no owner: what the command makes, it must be able to see; but a label on a main object
     * is a choice of shard, which is the ring's to make, or was made in the request. */
    if (facts->standing == SF_STANDING_UNLABELLED)
        return false;
    return !facts->kind->is_main ||
           (!session->has_ring && !has_any_key(session->selector, facts->labels));
}

sf_value sf_session_stamp(struct sf_arena *arena, const struct sf_proxy_session *session,
                          const struct sf_stamp_facts *facts)
{
    if (!needs_stamp(session, facts))
        return (sf_value){0};
    const struct sf_selector *selector = session->selector;
    bool follows_owner =
        sf_selector_matches(selector, facts->owner_labels) && facts->owner_labels.json;
    sf_value source = follows_owner ? facts->owner_labels : facts->stored_labels;
    sf_doc *stamp = sf_json_doc(arena);
    for (size_t i = 0; sf_selector_key(selector, i); i++) {
        const char *key = sf_selector_key(selector, i);
        const char *value = sf_json_string(arena, sf_member(source, key));
        if (!value)
            value = sf_selector_first_value(selector, key);
        if (value)
            sf_set_entry(stamp, "", key, value);
    }
    return sf_count(sf_doc_value(stamp)) ? sf_doc_value(stamp) : (sf_value){0};
}
