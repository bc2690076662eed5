#include "fixture.h"

#include "kube/object.h"

#include <stdio.h>
#include <string.h>

const sf_object *ring_object(const char *metadata, const char *spec)
{
    const char *resources = ",'resources':[{'group':'example.com','resource':'widgets'}]";
    const char *json =
        jsonf(textf("{'metadata':{%s},'spec':{%s%s'leaseNamespace':'system'%s}}", metadata, spec,
                    spec[0] ? "," : "", strstr(spec, "'resources'") ? "" : resources),
              "");
    const sf_object *object =
        sf_object_new(sf_parse(json, strlen(json)), "shardfleet.io/v1alpha1", "ShardRing");
    cr_assert(object, "%s", json);
    sf_object_keep(test_arena(), object);
    return object;
}

const struct sf_ring *ring_from(const sf_object *object)
{
    struct sf_ring *ring;
    struct sf_error err;
    cr_assert_eq(sf_ring_parse(object, &ring, &err), SF_OK, "%s", err.message);
    sf_ring_keep(test_arena(), ring);
    return ring;
}

const struct sf_ring *ring_with(const char *spec)
{
    return ring_from(ring_object("'name':'r'", spec));
}

struct sf_roster *roster_of(const struct sf_ring *ring, const char *shards)
{
    struct sf_shard *items = test_alloc((strlen(shards) + 1) * sizeof *items);
    struct sf_roster *roster = test_alloc(sizeof *roster);
    *roster = (struct sf_roster){ring, items};
    char *rest = NULL;
    for (char *name = strtok_r(textf("%s", shards), " ", &rest); name;
         name = strtok_r(NULL, " ", &rest)) {
        char *suffix = name + strcspn(name, "?!+");
        struct sf_shard *shard = &items[roster->count++];
        *shard = (struct sf_shard){.name = name, .dedicated = *suffix == '+'};
        if (*suffix == '?' || *suffix == '!')
            shard->state = *suffix == '?' ? SF_SHARD_WAITING : SF_SHARD_DOWN;
        *suffix = '\0';
    }
    return roster;
}

struct sf_subject widget_in(const char *namespace_name, const char *name)
{
    struct sf_subject subject = {"example.com", "widgets", namespace_name, name, .selected = true};
    snprintf(subject.tenant, sizeof subject.tenant, "%s", namespace_name);
    return subject;
}

struct sf_marks *marks(const char *text)
{
    char *rest = textf("%s", text);
    const char *shard = strsep(&rest, ",");
    const char *drain = strsep(&rest, ",");
    struct sf_marks *made = test_alloc(sizeof *made);
    *made = sf_marks_make(shard, drain, strsep(&rest, ","));
    snprintf(made->load, sizeof made->load, "%s", rest ? rest : "");
    return made;
}
