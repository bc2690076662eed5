/* Puts one container of a pod under `shardfleet wrap`, whatever its image. Pure. */
#ifndef SF_CLI_INJECT_POD_H
#define SF_CLI_INJECT_POD_H

#include "base/flags.h"
#include "base/json.h"

/* What `shardfleet copy-to` leaves beside the libraries. */
#define SF_COPIED_LOADER "ld.so"
#define SF_COPIED_PROGRAM "shardfleet"

struct sf_pod_injection {
    const char *image;         /* shardfleet's */
    const char *container;     /* NULL if the pod has only one */
    struct sf_strings command; /* in place of the container's own, if it is not empty */
    const char *label_key;
    /* The pod's field that names its shard, as the downward API has it. NULL in a pool. */
    const char *shard_field;
    sf_value flags; /* more of wrap's, as an array */
    sf_doc *notes;  /* an array, which gets what a person should look at */
};

/* Edits a pod's spec. */
sf_status sf_inject_pod(struct sf_arena *arena, const struct sf_pod_injection *injection,
                        sf_doc *pod, struct sf_error *err);

#endif
