/* Label selectors, in Kubernetes' full syntax. Pure, and immutable once made. */
#ifndef SF_KUBE_SELECTOR_H
#define SF_KUBE_SELECTOR_H

#include "base/arena.h"
#include "base/error.h"

#include <shardfleet/value.h>

struct sf_selector;

/* NULL and "" select everything. An error says where and what was expected, and leaves `selector`
 * NULL. */
sf_status sf_selector_parse(const char *text, struct sf_selector **selector, struct sf_error *err);
/* From a LabelSelector: {matchLabels, matchExpressions}. Missing, null and {} select everything. */
sf_status sf_selector_from_json(sf_value json, struct sf_selector **selector, struct sf_error *err);
/* Accepts NULL. */
void sf_selector_free(struct sf_selector *selector);
/* Has the arena free it. Returns it, and accepts NULL. */
struct sf_selector *sf_selector_keep(struct sf_arena *arena, struct sf_selector *selector);

/* `labels` is metadata.labels, and may be missing. */
bool sf_selector_matches(const struct sf_selector *selector, sf_value labels);
/* One spelling for all that mean the same by order, spacing, ==, or a set of one. It names
 * Leases, so it never changes. "" for everything. */
const char *sf_selector_text(const struct sf_selector *selector);
/* The distinct keys that it mentions, in order; NULL past the last. */
const char *sf_selector_key(const struct sf_selector *selector, size_t index);
/* The value, if the whole selector is one `key=value`; otherwise NULL. */
const char *sf_selector_only_value(const struct sf_selector *selector);

/* The first of the values that `key=...` or `key in (...)` allows; otherwise NULL. */
const char *sf_selector_first_value(const struct sf_selector *selector, const char *key);

bool sf_is_label_key(const char *text);
bool sf_is_label_value(const char *text);

#endif
