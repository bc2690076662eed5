/* Watches and lists give the same frames wherever the network splits them. */
#include "fuzz.h"
#include "kube/framing.h"
#include "kube/object.h"

struct framers {
    bool is_list;
    struct sf_watch_framer watch;
    struct sf_list_framer list;
};

static void record_frame(sf_value frame, struct sf_buf *record)
{
    assert(is_json(frame));
    sf_buf_add_value(record, frame);
    sf_buf_add_char(record, '\n');
    sf_value inner = sf_member(frame, "object");
    const sf_object *object = sf_object_new(inner.json ? inner : frame, "v1", "Pod");
    assert(!object || is_json(sf_get(object, "")));
    sf_object_unref(object);
}

/* Returns false once the stream is refused. */
static bool feed(struct framers *framers, struct sf_input input, struct sf_buf *record)
{
    for (;;) {
        sf_value frame;
        enum sf_framing framing = framers->is_list
                                      ? sf_list_framer_next(&framers->list, &input, &frame)
                                      : sf_watch_framer_next(&framers->watch, &input, &frame);
        if (framing != SF_FRAME_READY)
            return framing == SF_FRAME_STARVED;
        record_frame(frame, record);
    }
}

static struct sf_buf cut(bool is_list, const char *text, size_t size, size_t step)
{
    struct framers framers = {.is_list = is_list};
    struct sf_buf record = {0};
    bool going = true;
    for (size_t at = 0; going && at < size; at += step) {
        size_t part = size - at < step ? size - at : step;
        char *bytes = memcpy(sf_malloc(part), text + at, part);
        going = feed(&framers, (struct sf_input){bytes, part}, &record);
        free(bytes);
    }
    if (going && is_list)
        sf_buf_add_compact(&record, sf_list_framer_envelope(&framers.list));
    sf_buf_add_text(&record, going ? "accepted" : "refused");
    sf_watch_framer_reset(&framers.watch);
    sf_list_framer_reset(&framers.list);
    return record;
}

void fuzz(const char *text, size_t size)
{
    for (int is_list = 0; is_list < 2; is_list++) {
        struct sf_buf whole = cut(is_list, text, size, size);
        struct sf_buf split = cut(is_list, text, size, 1 + size % 23);
        assert(strcmp(whole.data, split.data) == 0);
        sf_buf_free(&whole);
        sf_buf_free(&split);
    }
}
