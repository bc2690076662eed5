/* A list of objects, each with where it is and why, for people or for programs. */
#ifndef SF_CLI_LISTING_H
#define SF_CLI_LISTING_H

#include "cli/snapshot.h"
#include "cli/terminal.h"

#include <shardfleet/doc.h>

struct sf_listed {
    const struct sf_entry *entry;
    const char *target; /* NULL or "" if it is going nowhere */
    enum sf_reason reason;
};

/* Zeroed, it is empty. Grow it with SF_PUSH(), and free() its items. */
struct sf_listing {
    struct sf_listed *items;
    size_t count;
};

/* A table of the first `most`, and how many more there are. */
void sf_listing_show(const struct sf_listing *listing, size_t most, struct sf_page *page);
/* All of it, as an array at `path`. */
void sf_listing_store(const struct sf_listing *listing, sf_doc *doc, const char *path);

/* Sets the members that name an object and its shard. */
void sf_entry_store(const struct sf_entry *entry, sf_doc *doc);
enum sf_style sf_state_style(enum sf_shard_state state);

#endif
