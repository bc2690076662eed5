/* What a merge patch or a JSON Patch does to the labels that put an object in its shard, and to its
 * owner. Pure. */
#ifndef SF_SHARD_WRAP_PROXY_PATCH_H
#define SF_SHARD_WRAP_PROXY_PATCH_H

#include "kube/selector.h"
#include "shard/wrap/proxy/body.h"

enum sf_label_change {
    SF_LABELS_KEPT,   /* those of the selector, at least */
    SF_LABELS_EDITED, /* one of the selector's is set or removed */
    SF_LABELS_REPLACED,
    SF_LABELS_REMOVED, /* with the object that holds them */
};

/* It borrows the bytes that it was read from, and the arena owns the rest. */
struct sf_patch {
    struct sf_body body; /* its metadata has the labels and owners that the patch sets */
    enum sf_label_change change;
};

sf_status sf_patch_read(struct sf_arena *arena, const struct sf_selector *selector,
                        struct sf_body sent, struct sf_patch *patch, struct sf_error *err);

/* Appends a patch that does the same, and then sets `labels`. `stored` are the object's own. */
void sf_patch_write(struct sf_arena *arena, const struct sf_patch *patch, sf_value stored,
                    sf_value labels, struct sf_buf *out);

#endif
