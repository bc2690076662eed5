/* Making the objects of <shardfleet/object.h>. Pure. */
#ifndef SF_KUBE_OBJECT_H
#define SF_KUBE_OBJECT_H

#include <shardfleet/object.h>

/* Copies `json` without managedFields, adding `api_version` and `kind` (which may be NULL) where
 * it lacks them. Returns a new reference, or NULL if it is not an object with metadata.name. */
const sf_object *sf_object_new(sf_value json, const char *api_version, const char *kind);

/* "namespace/name", or "name" for a cluster-scoped object. */
const char *sf_object_key(const sf_object *object);
/* Room for any key that the server accepts. */
enum {
    SF_KEY_CAPACITY = 1024
};
/* Writes the key of such an object into `key`. Returns false if it does not fit. */
bool sf_make_key(char key[SF_KEY_CAPACITY], const char *namespace_name, const char *name);

/* The resourceVersion as a number, for ordering versions of one resource. */
uint64_t sf_object_version(const sf_object *object);

/* These two cost no scan. */
sf_value sf_object_metadata(const sf_object *object);
sf_value sf_object_status(const sf_object *object);

#endif
