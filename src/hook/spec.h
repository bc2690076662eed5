/* A hook controller as its configuration describes it. Plain data, owned by whoever made it. */
#ifndef SF_HOOK_SPEC_H
#define SF_HOOK_SPEC_H

#include <shardfleet/controller.h>

/* Marks an attachment with its decorator's name. It is Metacontroller's own key, so that objects
 * can pass from it to us. Where the annotations are full, it is a label. */
#define SF_DECORATOR_ANNOTATION "metacontroller.k8s.io/decorator-controller"

/* Text that the configuration gives, or else one key of a Secret or a ConfigMap, or else nothing.
 */
struct sf_hook_source {
    const char *text;
    const char *resource; /* "secrets" or "configmaps" */
    const char *namespace_name;
    const char *name;
    const char *key;
};

enum sf_hook_source_use {
    SF_HOOK_CA, /* default: the system's roots */
    SF_HOOK_TOKEN,
    SF_HOOK_USERNAME,
    SF_HOOK_PASSWORD,
    SF_HOOK_CERTIFICATE,
    SF_HOOK_KEY,
    SF_HOOK_SOURCE_COUNT,
};

/* How a hook's URL and its caller know each other. */
struct sf_hook_access {
    struct sf_hook_source sources[SF_HOOK_SOURCE_COUNT];
    const char *scheme; /* of the token, as in "Bearer" */
};

enum sf_hook_version {
    SF_HOOK_V1,
    SF_HOOK_V2, /* keys always have the namespace, and related objects may be anywhere */
};

/* A hook has `argv` or `url`. With neither, there is no hook. */
struct sf_hook_target {
    const char *const *argv; /* ends with NULL */
    const char *directory;   /* where the program runs */
    const char *url;
    struct sf_hook_access access;
    enum sf_hook_version version;
    bool strict; /* any unknown key in a reply is an error */
    int64_t timeout_ms;
};

static inline bool sf_hook_exists(const struct sf_hook_target *target)
{
    return target->argv || target->url;
}

/* What happens to a child that exists but is not as the hook wants it. */
enum sf_update_strategy {
    SF_UPDATE_ON_DELETE, /* nothing */
    SF_UPDATE_RECREATE,
    SF_UPDATE_IN_PLACE,
};

/* A resource that the controller owns or watches. */
struct sf_hook_resource {
    const char *api_version;
    const char *resource;
    enum sf_update_strategy strategy; /* if owned */
    const char *referenced_by;        /* if watched: a JSON Pointer into the parent */
};

struct sf_hook_resources {
    struct sf_hook_resource *items;
    size_t count;
};

struct sf_hook_spec {
    /* The name, the parent's resource, the finalizer, and the fields from `concurrency` on. */
    sf_controller_options options;
    struct sf_hook_resources owns;
    struct sf_hook_resources watches;
    struct sf_hook_target sync;
    struct sf_hook_target finalize;
    struct sf_hook_target customize;

    sf_value manifest;      /* each request's `controller` */
    const char *decorator;  /* the DecoratorController's name; NULL for a composite */
    bool generate_selector; /* label children with controller-uid */
    bool adopts;            /* the parent's spec.selector says which objects are its children */
    bool follows_status;    /* a change to the parent's status calls the hook */

    /* Optional: whether a parent has opted in. One that opts out is finalized. This has nothing
     * to do with sharding, whose selector hides objects from the controller altogether. */
    bool (*selects)(const void *selectors, const sf_object *parent);
    const void *selectors;
};

#endif
