/* Moves queued work to shards that can start on it sooner. Pure. */
#ifndef SF_WEBHOOK_LOAD_BACKLOG_H
#define SF_WEBHOOK_LOAD_BACKLOG_H

#include "webhook/load/sheet.h"

/* Also notes in their histories which shards are backlogged. */
void sf_share_backlogs(struct sf_sheet *sheet);

#endif
