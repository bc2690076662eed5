/* A Kubernetes object: immutable JSON text without managedFields, always with its apiVersion and
 * kind. What these functions return lives as long as the object. Safe on any thread. */
#ifndef SHARDFLEET_OBJECT_H
#define SHARDFLEET_OBJECT_H

#include <shardfleet/value.h>

typedef struct sf_objects {
    const sf_object *const *items;
    size_t count;
} sf_objects;

/* The value at a JSON Pointer; "" is the whole object. */
SF_API sf_value sf_get(const sf_object *object, const char *path);

/* None of these is NULL. The namespace of a cluster-scoped object is "". */
SF_API const char *sf_name(const sf_object *object);
SF_API const char *sf_namespace(const sf_object *object);
SF_API const char *sf_uid(const sf_object *object);
SF_API const char *sf_resource_version(const sf_object *object);

SF_API int64_t sf_generation(const sf_object *object);
/* True once the object has a deletionTimestamp. */
SF_API bool sf_is_deleting(const sf_object *object);
SF_API sf_value sf_label(const sf_object *object, const char *key);
SF_API sf_value sf_annotation(const sf_object *object, const char *key);
SF_API bool sf_has_finalizer(const sf_object *object, const char *finalizer);
/* The entry of ownerReferences that has `controller: true`, or a missing value. */
SF_API sf_value sf_controller_owner(const sf_object *object);

/* Keeps an object past the call that lent it. Both accept NULL. */
SF_API const sf_object *sf_object_ref(const sf_object *object);
SF_API void sf_object_unref(const sf_object *object);

#endif
