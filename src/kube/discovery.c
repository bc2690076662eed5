/* Asks the server about one group at a time, which stays cheap on a cluster with many CRDs. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/call.h"

#include <string.h>
#include <utlist.h>

struct sf_finding {
    struct sf_resource resource;
    bool preferred; /* it answers a question that names only the group */
    bool doubted;   /* a request for it has failed since it was found */
    struct sf_finding *next;
};

struct search {
    struct sf_kube_call call;
    struct sf_arena arena;
    struct sf_discovery question; /* always with its group */
    const char **versions;        /* apiVersions still to try, best first; ends with NULL */
    struct sf_timer start_timer;
    struct sf_kube_call *request;
};

static void drop_search(struct sf_kube_call *call)
{
    struct search *search = SF_CONTAINER_OF(call, struct search, call);
    sf_timer_stop(&search->start_timer);
    sf_kube_cancel(search->request);
    sf_arena_clear(&search->arena);
    free(search);
}

static void finish(struct search *search, const struct sf_resource *resource,
                   const struct sf_error *err)
{
    sf_call_end(&search->call);
    search->question.done(search->question.user, resource, err);
    drop_search(&search->call);
}

/* `plural` is what the user may have meant, or NULL. */
static void fail_not_installed(struct search *search, const char *plural)
{
    const struct sf_discovery *question = &search->question;
    const char *where = question->api_version ? question->api_version : question->group;
    struct sf_error err;
    sf_fail(&err, SF_ENOTINSTALLED, "resource \"%s\" of \"%s\" is not installed; %s%s",
            question->plural, where,
            plural ? "name it by its plural, "
                   : "install its CRD, or check `kubectl api-resources`",
            plural ? plural : "");
    finish(search, NULL, &err);
}

static void fail_as(struct search *search, const struct sf_kube_reply *reply)
{
    struct sf_error err;
    if (reply->status == SF_OK)
        sf_fail(&err, SF_ESERVER, "the reply makes no sense; check the server's URL");
    else
        sf_fail(&err, reply->status, "%s", reply->message);
    sf_wrap(&err, "look up %s", search->question.plural);
    finish(search, NULL, &err);
}

/* With no `api_version`, the group's preferred one. */
static struct sf_finding *recall(const struct search *search, const char *api_version)
{
    struct sf_finding *entry;
    LL_FOREACH (sf_kube_findings(search->call.kube)->entries, entry) {
        const struct sf_resource *resource = &entry->resource;
        if (sf_same(resource->plural, search->question.plural) &&
            sf_same(resource->group, search->question.group) &&
            (api_version ? sf_same(resource->api_version, api_version) : entry->preferred))
            break;
    }
    return entry;
}

static void succeed(struct search *search, struct sf_finding *entry)
{
    if (!search->question.api_version) {
        struct sf_finding *former = recall(search, NULL);
        if (former)
            former->preferred = false;
        entry->preferred = true;
    }
    entry->doubted = false;
    finish(search, &entry->resource, &(struct sf_error){0});
}

static sf_value find_by(sf_value resources, const char *key, const char *text)
{
    SF_EACH (resource, resources) {
        if (sf_string_is(sf_member(resource.value, key), text))
            return resource.value;
    }
    return (sf_value){0};
}

static const char *const *other_names_of(sf_value found, struct sf_arena *arena)
{
    sf_value short_names = sf_member(found, "shortNames");
    const char **names = sf_arena_alloc(arena, sf_count(short_names) + 2, sizeof *names);
    const char **next = names;
    SF_EACH (name, short_names) {
        *next = sf_json_string(arena, name.value);
        next += *next != NULL;
    }
    *next = sf_json_string(arena, sf_member(found, "singularName"));
    return names;
}

static struct sf_finding *remember(struct search *search, sf_value resources, sf_value found)
{
    struct sf_finding *entry = recall(search, *search->versions);
    if (entry)
        return entry;
    struct sf_findings *findings = sf_kube_findings(search->call.kube);
    const char *status_name = sf_arena_format(&search->arena, "%s/status", search->question.plural);
    entry = sf_arena_alloc(&findings->arena, 1, sizeof *entry);
    entry->resource = (struct sf_resource){
        .api_version = sf_arena_strdup(&findings->arena, *search->versions),
        .group = sf_arena_strdup(&findings->arena, search->question.group),
        .plural = sf_arena_strdup(&findings->arena, search->question.plural),
        .kind = sf_json_string(&findings->arena, sf_member(found, "kind")),
        .namespaced = sf_to_bool(sf_member(found, "namespaced"), false),
        .has_status = sf_is_set(find_by(resources, "name", status_name)),
        .other_names = other_names_of(found, &findings->arena),
    };
    LL_PREPEND(findings->entries, entry);
    return entry;
}

static void ask(struct search *search, const char *group_or_version,
                void (*done)(void *user, const struct sf_kube_reply *reply))
{
    const char *root = *search->question.group ? "/apis" : "/api";
    struct sf_kube_request request = {
        .path = sf_arena_format(&search->arena, "%s/%s", root, group_or_version),
        .done = done,
        .user = search};
    search->request = sf_kube_send(search->call.kube, &request);
}

static void on_resources(void *user, const struct sf_kube_reply *reply)
{
    struct search *search = user;
    search->request = NULL;
    const char *plural = search->question.plural;
    sf_value resources = sf_member(reply->body, "resources");
    sf_value found = find_by(resources, search->question.by_kind ? "kind" : "name", plural);
    if (reply->status != SF_ENOTFOUND && (reply->status != SF_OK || !resources.json)) {
        fail_as(search, reply);
    } else if (sf_is_string(sf_member(found, "kind")) && sf_is_string(sf_member(found, "name"))) {
        search->question.plural = sf_json_string(&search->arena, sf_member(found, "name"));
        succeed(search, remember(search, resources, found));
    } else if (*++search->versions) {
        ask(search, *search->versions, on_resources);
    } else {
        sf_value meant = find_by(resources, "kind", plural);
        meant = meant.json ? meant : find_by(resources, "singularName", plural);
        fail_not_installed(search, sf_json_string(&search->arena, sf_member(meant, "name")));
    }
}

/* A resource need not be in its group's preferred version, so the others follow that one. */
static void on_group(void *user, const struct sf_kube_reply *reply)
{
    struct search *search = user;
    search->request = NULL;
    sf_value versions = sf_member(reply->body, "versions");
    search->versions = sf_arena_alloc(&search->arena, sf_count(versions) + 1, sizeof(char *));
    size_t count = 0;
    SF_EACH (entry, versions) {
        sf_value name = sf_member(entry.value, "version");
        const char *version = sf_json_string(&search->arena, name);
        if (!version || !sf_is_dns_label(version))
            continue;
        size_t at = sf_equal(name, sf_at(reply->body, "/preferredVersion/version")) ? 0 : count;
        search->versions[count++] = search->versions[0];
        search->versions[at] =
            sf_arena_format(&search->arena, "%s/%s", search->question.group, version);
    }
    if (reply->status == SF_ENOTFOUND)
        fail_not_installed(search, NULL);
    else if (reply->status != SF_OK || !count)
        fail_as(search, reply);
    else
        ask(search, *search->versions, on_resources);
}

static bool is_well_formed(const struct sf_discovery *question)
{
    const char *slash = question->api_version ? strchr(question->api_version, '/') : NULL;
    if (question->api_version && !sf_is_dns_label(slash ? slash + 1 : question->api_version))
        return false;
    return (!slash && !*question->group) || sf_is_dns_subdomain(question->group);
}

static void start(void *user)
{
    struct search *search = user;
    const struct sf_discovery *question = &search->question;
    struct sf_finding *known = recall(search, question->api_version);
    if (known && !known->doubted) {
        succeed(search, known);
    } else if (!is_well_formed(question) || strchr(question->plural, '/')) {
        fail_not_installed(search, NULL);
    } else if (question->api_version || !*question->group) {
        search->versions = sf_arena_alloc(&search->arena, 2, sizeof(char *));
        search->versions[0] = question->api_version ? question->api_version : "v1";
        ask(search, *search->versions, on_resources);
    } else {
        ask(search, question->group, on_group);
    }
}

/* NULL for a resource that discovery did not make. */
static struct sf_finding *finding_of(struct sf_kube *kube, const struct sf_resource *resource)
{
    struct sf_finding *entry = sf_kube_findings(kube)->entries;
    while (entry && &entry->resource != resource)
        entry = entry->next;
    return entry;
}

void sf_kube_doubt(struct sf_kube *kube, const struct sf_resource *resource)
{
    struct sf_finding *entry = finding_of(kube, resource);
    if (entry)
        entry->doubted = true;
}

bool sf_kube_is_in_doubt(struct sf_kube *kube, const struct sf_resource *resource)
{
    const struct sf_finding *entry = finding_of(kube, resource);
    return entry && entry->doubted;
}

struct sf_kube_call *sf_kube_discover(struct sf_kube *kube, const struct sf_discovery *discovery)
{
    struct search *search = SF_NEW(struct search);
    sf_call_begin(kube, &search->call, drop_search);
    struct sf_arena *arena = &search->arena;
    struct sf_discovery *question = &search->question;
    *question = *discovery;
    question->api_version = sf_arena_strdup(arena, discovery->api_version);
    question->plural = sf_arena_strdup(arena, discovery->plural ? discovery->plural : "");
    if (question->api_version) {
        const char *slash = strchr(question->api_version, '/');
        int size = slash ? (int)(slash - question->api_version) : 0;
        question->group = sf_arena_format(arena, "%.*s", size, question->api_version);
    } else {
        question->group = sf_arena_strdup(arena, discovery->group ? discovery->group : "");
    }
    sf_timer_init(&search->start_timer, sf_kube_loop(kube), start, search);
    sf_timer_after(&search->start_timer, 0);
    return &search->call;
}
