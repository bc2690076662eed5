#include "base/annotations.h"

enum {
    SERVERS_LIMIT = 256 << 10,
    LEFT_FOR_OTHERS = 4 << 10,
};

size_t sf_annotations_room(sf_value annotations)
{
    /* As JSON they are never shorter than the server counts them. */
    size_t taken = annotations.size + LEFT_FOR_OTHERS;
    return taken < SERVERS_LIMIT ? SERVERS_LIMIT - taken : 0;
}
