/* Evens out the load that goes on: each shard's should be its weight's share. Pure. */
#ifndef SF_WEBHOOK_LOAD_STEADY_H
#define SF_WEBHOOK_LOAD_STEADY_H

#include "webhook/load/sheet.h"

/* Load is evened out in bouts, and left alone in between. Zeroed, there has been none. */
struct sf_bouts {
    bool running;
    int64_t began_ms;
    int64_t needed_ms; /* when a shard last had too much */
    unsigned in_vain;  /* recent bouts that ran out of time */
    bool impatient;    /* for a preview: nothing has to have lasted */
};

void sf_even_out_load(struct sf_sheet *sheet, struct sf_bouts *bouts);

#endif
