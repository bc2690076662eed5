#include "kube/framing.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char *take(struct sf_input *input, size_t size)
{
    const char *bytes = input->bytes;
    input->bytes += size;
    input->size -= size;
    return bytes;
}

static void forget_last_frame(struct sf_partial_frame *partial)
{
    if (partial->complete)
        sf_buf_free(&partial->bytes);
    partial->complete = false;
}

/* Adds bytes to the frame. One that arrives whole is not copied. */
static enum sf_framing extend(struct sf_partial_frame *partial, const char *bytes, size_t size,
                              bool ends, sf_value *frame)
{
    if (partial->bytes.size + size > SF_MAX_FRAME_SIZE)
        return SF_FRAME_TOO_LARGE;
    if (!ends || partial->bytes.size) {
        sf_buf_add(&partial->bytes, bytes, size);
        bytes = partial->bytes.data;
        size = partial->bytes.size;
    }
    if (!ends)
        return SF_FRAME_STARVED;
    partial->complete = true;
    *frame = sf_parse(bytes, size);
    return frame->json ? SF_FRAME_READY : SF_FRAME_INVALID;
}

/* ---- A watch has one event on each line. ---- */

enum sf_framing sf_watch_framer_next(struct sf_watch_framer *framer, struct sf_input *input,
                                     sf_value *event)
{
    forget_last_frame(&framer->partial);
    while (!framer->partial.bytes.size && input->size && sf_json_is_space(input->bytes[0]))
        take(input, 1);
    if (!input->size)
        return SF_FRAME_STARVED;
    const char *newline = memchr(input->bytes, '\n', input->size);
    size_t size = newline ? (size_t)(newline - input->bytes) + 1 : input->size;
    return extend(&framer->partial, take(input, size), size, newline != NULL, event);
}

bool sf_watch_framer_is_cut(const struct sf_watch_framer *framer)
{
    return framer->partial.bytes.size && !framer->partial.complete;
}

void sf_watch_framer_reset(struct sf_watch_framer *framer)
{
    sf_buf_free(&framer->partial.bytes);
    *framer = (struct sf_watch_framer){0};
}

/* ---- A list is cut by counting brackets. Each piece is then validated in full. ---- */

/* True if the text ends in `"items": [`. */
static bool opens_items(const struct sf_buf *envelope)
{
    static const char key[] = "\"items\"";
    size_t end = envelope->size - 1;
    if (envelope->data[end] != '[')
        return false;
    while (end && (sf_json_is_space(envelope->data[end - 1]) || envelope->data[end - 1] == ':'))
        end--;
    return end > strlen(key) && envelope->data[end - strlen(key) - 1] != '\\' &&
           memcmp(envelope->data + end - strlen(key), key, strlen(key)) == 0;
}

/* A byte at a time, since there is little of it. */
static enum sf_framing read_envelope(struct sf_list_framer *framer, struct sf_input *input)
{
    if (framer->envelope.size == SF_MAX_FRAME_SIZE)
        return SF_FRAME_TOO_LARGE;
    const char *byte = take(input, 1);
    sf_buf_add_char(&framer->envelope, *byte);
    size_t depth = framer->in_envelope.depth;
    if (depth)
        sf_json_skip_nested(byte, byte + 1, &framer->in_envelope);
    else
        framer->in_envelope.depth = *byte == '{';
    if (depth == 1 && framer->in_envelope.depth == 2 && opens_items(&framer->envelope))
        framer->place = SF_BETWEEN_ITEMS;
    return SF_FRAME_STARVED;
}

static enum sf_framing read_between_items(struct sf_list_framer *framer, struct sf_input *input)
{
    char c = input->bytes[0];
    if (c == '{') {
        framer->place = SF_IN_ITEM;
    } else if (c == ']') {
        framer->place = SF_IN_ENVELOPE;
    } else if (c == ',' || sf_json_is_space(c)) {
        take(input, 1);
    } else {
        return SF_FRAME_INVALID;
    }
    return SF_FRAME_STARVED;
}

static enum sf_framing read_item(struct sf_list_framer *framer, struct sf_input *input,
                                 sf_value *item)
{
    const char *from = input->bytes;
    if (!framer->in_item.depth) {
        framer->in_item.depth = 1;
        from++;
    }
    const char *end = sf_json_skip_nested(from, input->bytes + input->size, &framer->in_item);
    size_t size = (size_t)(end - input->bytes);
    bool ends = !framer->in_item.depth;
    if (ends)
        framer->place = SF_BETWEEN_ITEMS;
    return extend(&framer->partial, take(input, size), size, ends, item);
}

enum sf_framing sf_list_framer_next(struct sf_list_framer *framer, struct sf_input *input,
                                    sf_value *item)
{
    forget_last_frame(&framer->partial);
    enum sf_framing outcome = SF_FRAME_STARVED;
    while (outcome == SF_FRAME_STARVED && input->size) {
        if (framer->place == SF_IN_ITEM)
            outcome = read_item(framer, input, item);
        else if (framer->place == SF_BETWEEN_ITEMS)
            outcome = read_between_items(framer, input);
        else
            outcome = read_envelope(framer, input);
    }
    return outcome;
}

sf_value sf_list_framer_envelope(const struct sf_list_framer *framer)
{
    sf_value list = sf_parse(sf_buf_text(&framer->envelope), framer->envelope.size);
    /* Anything else that answered with an object would pass for an empty list. */
    sf_value items = sf_member(list, "items");
    char *kind = sf_to_string(sf_member(list, "kind"), NULL);
    /* Some kinds leave out `items` when there are none. */
    bool is_list = items.json ? !sf_is_set(items) || (sf_is_array(items) && !sf_count(items))
                              : kind && sf_has_suffix(kind, "List");
    free(kind);
    return is_list ? list : (sf_value){0};
}

void sf_list_framer_reset(struct sf_list_framer *framer)
{
    sf_buf_free(&framer->partial.bytes);
    sf_buf_free(&framer->envelope);
    *framer = (struct sf_list_framer){0};
}
