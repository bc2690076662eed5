/* What is known of resources with no API server to ask. Pure. */
#ifndef SF_TESTING_KINDS_H
#define SF_TESTING_KINDS_H

#include "base/json.h"
#include "kube/resource.h"

/* Zeroed, it knows the common built-in resources. What it returns lives as long as it does. */
struct sf_kinds {
    const struct sf_resource **learnt;
    size_t count;
    struct sf_arena arena;
};

void sf_kinds_free(struct sf_kinds *kinds);

/* NULL, with an error, if it is not known. */
const struct sf_resource *sf_kinds_find(const struct sf_kinds *kinds, const char *api_version,
                                        const char *plural, struct sf_error *err);
/* The resource of an object, guessed if need be; NULL if it has no apiVersion and kind. A
 * CustomResourceDefinition also teaches the resource that it defines. */
const struct sf_resource *sf_kinds_learn(struct sf_kinds *kinds, sf_value object);

#endif
