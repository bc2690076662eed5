/* Cuts a watch into events and a list into items, wherever the network split the bytes, so that
 * only one of them is held at a time. Pure. A zeroed framer is ready to use. */
#ifndef SF_KUBE_FRAMING_H
#define SF_KUBE_FRAMING_H

#include "base/json_scan.h"

enum {
    SF_MAX_FRAME_SIZE = 32 << 20
};

/* Bytes still to be cut. Each call below takes some from the front. */
struct sf_input {
    const char *bytes;
    size_t size;
};

enum sf_framing {
    SF_FRAME_READY,   /* the frame is valid JSON, until the next call or the input is gone */
    SF_FRAME_STARVED, /* the input is used up */
    SF_FRAME_INVALID,
    SF_FRAME_TOO_LARGE,
};

/* A frame that came in several parts. */
struct sf_partial_frame {
    struct sf_buf bytes;
    bool complete;
};

struct sf_watch_framer {
    struct sf_partial_frame partial;
};

enum sf_framing sf_watch_framer_next(struct sf_watch_framer *framer, struct sf_input *input,
                                     sf_value *event);
/* True if the bytes so far end in the middle of an event. */
bool sf_watch_framer_is_cut(const struct sf_watch_framer *framer);
/* Frees its memory and makes it ready for another stream. */
void sf_watch_framer_reset(struct sf_watch_framer *framer);

struct sf_list_framer {
    struct sf_partial_frame partial;
    struct sf_buf envelope; /* all but the items */
    enum {
        SF_IN_ENVELOPE,
        SF_BETWEEN_ITEMS,
        SF_IN_ITEM
    } place;
    struct sf_json_nesting in_envelope, in_item;
};

enum sf_framing sf_list_framer_next(struct sf_list_framer *framer, struct sf_input *input,
                                    sf_value *item);
/* After the last byte: the list with no items, or a missing value if it was not whole. */
sf_value sf_list_framer_envelope(const struct sf_list_framer *framer);
void sf_list_framer_reset(struct sf_list_framer *framer);

#endif
