/* The load that a ring's shards report, for people or for programs. */
#ifndef SF_CLI_LOAD_TABLE_H
#define SF_CLI_LOAD_TABLE_H

#include "cli/snapshot.h"
#include "cli/terminal.h"

#include <shardfleet/doc.h>

/* Why the shard's load is not known, or NULL if it is. */
const char *sf_why_no_load(const struct sf_ring *ring, const struct sf_shard *shard,
                           const struct sf_shard_news *news);

/* A row for each shard that reports its load, and a line on the running ones that do not. `news`
 * has an entry for each shard of the roster. */
void sf_load_table_show(struct sf_page *page, const struct sf_roster *roster,
                        const struct sf_shard_news *news);
/* Sets a shard's members `load` and `noLoad`. */
void sf_load_table_store(sf_doc *doc, const struct sf_ring *ring, const struct sf_shard *shard,
                         const struct sf_shard_news *news);

/* Cells. */
void sf_page_workers(struct sf_page *page, double workers);
void sf_page_time(struct sf_page *page, double time_ms);
/* A JSON number, to five decimal places. */
void sf_set_figure(sf_doc *doc, const char *path, double number);

#endif
