#include "base/json.h"
#include "kube/object.h"

#include <shardfleet/controller.h>

#include <string.h>

enum {
    MAX_KEY_SIZE = 253 + 1 + 63 + 1 /* of a label or an annotation */
};

/* A name that ends in a slash stands for every key with that prefix. */
static bool matches(sf_value key, const char *name)
{
    size_t length = strlen(name);
    if (name[length - 1] != '/')
        return sf_string_is(key, name);
    char text[MAX_KEY_SIZE];
    return sf_json_copy_string(key, text, sizeof text) && strncmp(text, name, length) == 0;
}

static bool is_among(sf_value key, const char *const *names)
{
    while (*names && !matches(key, *names))
        names++;
    return *names != NULL;
}

/* True if `b` lacks a member of `a` or has another value for it. */
static bool loses_or_alters(sf_value a, sf_value b, const char *const *ignored)
{
    /* The server keeps members in one order, so the next one of `b` is nearly always the match. */
    sf_cursor in_b = sf_each(b);
    SF_EACH (entry, a) {
        if (is_among(entry.key, ignored))
            continue;
        bool found = false;
        for (int pass = 0; pass < 2 && !found; pass++) {
            if (pass)
                in_b = sf_each(b);
            while (!found && sf_next(&in_b))
                found = sf_equal(in_b.key, entry.key);
        }
        if (!found || !sf_equal(entry.value, in_b.value))
            return true;
    }
    return false;
}

static bool differ(sf_value a, sf_value b, const char *const *ignored)
{
    return loses_or_alters(a, b, ignored) || loses_or_alters(b, a, ignored);
}

/* A handoff that is declined or given up leaves the object where it was, with nothing new to do. */
static bool differ_beyond_handoff(const sf_object *before, const sf_object *after, const char *map)
{
    static const char *const marks[] = {"drain.shardfleet.io/", "assigned.shardfleet.io/",
                                        "load.shardfleet.io/", "handoff.shardfleet.io/", NULL};
    sf_value a = sf_member(sf_object_metadata(before), map);
    sf_value b = sf_member(sf_object_metadata(after), map);
    return !sf_equal(a, b) && differ(a, b, marks);
}

bool sf_spec_or_metadata_changed(const sf_object *before, const sf_object *after, void *user)
{
    /* The generation also moves with the status, where that is not a subresource. */
    static const char *const in_metadata[] = {"resourceVersion", "generation",  "finalizers",
                                              "labels",          "annotations", NULL};
    static const char *const at_the_top[] = {"metadata", "status", NULL};
    (void)user;
    return differ(sf_get(before, ""), sf_get(after, ""), at_the_top) ||
           differ(sf_object_metadata(before), sf_object_metadata(after), in_metadata) ||
           differ_beyond_handoff(before, after, "labels") ||
           differ_beyond_handoff(before, after, "annotations");
}

bool sf_generation_changed(const sf_object *before, const sf_object *after, void *user)
{
    (void)user;
    return sf_generation(before) != sf_generation(after);
}

bool sf_anything_changed(const sf_object *before, const sf_object *after, void *user)
{
    return !sf_equal(sf_object_status(before), sf_object_status(after)) ||
           !sf_equal(sf_member(sf_object_metadata(before), "finalizers"),
                     sf_member(sf_object_metadata(after), "finalizers")) ||
           sf_spec_or_metadata_changed(before, after, user);
}
