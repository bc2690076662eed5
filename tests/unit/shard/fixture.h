/* Rings and rosters from short strings. They live until the test ends. */
#ifndef SHARD_FIXTURE_H
#define SHARD_FIXTURE_H

#include "shard/ring/placement.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

/* In these JSON members, ' stands for ". A ring's spec gets whichever required ones it lacks. */
const sf_object *ring_object(const char *metadata, const char *spec);
const struct sf_ring *ring_with(const char *spec);
const struct sf_ring *ring_from(const sf_object *object);

/* `shards` is like "a b? c! d+": live, waiting, down, and live with --dedicated. */
struct sf_roster *roster_of(const struct sf_ring *ring, const char *shards);
/* A Widget whose tenant is its namespace. */
struct sf_subject widget_in(const char *namespace_name, const char *name);
/* From "shard,drain,assigned", which ",load" may follow. */
struct sf_marks *marks(const char *text);

#endif
