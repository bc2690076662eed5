#include "kube/framing.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

TestSuite(framing, .timeout = 60);

/* Feeds `text` in pieces of `step` bytes. Spells each frame and how it ended, between bars. */
static char *cut(const char *text, size_t step, bool is_list)
{
    struct sf_watch_framer watch = {0};
    struct sf_list_framer list = {0};
    struct sf_buf out = {0};
    enum sf_framing outcome = SF_FRAME_STARVED;
    for (size_t at = 0; at < strlen(text) && outcome == SF_FRAME_STARVED; at += step) {
        struct sf_input input = {text + at, strnlen(text + at, step)};
        sf_value frame;
        while ((outcome = is_list ? sf_list_framer_next(&list, &input, &frame)
                                  : sf_watch_framer_next(&watch, &input, &frame)) == SF_FRAME_READY)
            sf_buf_printf(&out, "%.*s|", (int)frame.size, frame.json);
    }
    sf_value envelope = sf_list_framer_envelope(&list);
    if (outcome != SF_FRAME_STARVED)
        sf_buf_add_text(&out, outcome == SF_FRAME_INVALID ? "invalid" : "too large");
    else if (is_list ? !envelope.json : sf_watch_framer_is_cut(&watch))
        sf_buf_add_text(&out, "cut");
    else
        sf_buf_add(&out, envelope.json, envelope.size);
    sf_watch_framer_reset(&watch);
    sf_list_framer_reset(&list);
    return sf_buf_take(&out);
}

static void expect_at_every_split(const char *text, bool is_list, const char *expected)
{
    for (size_t step = 1; step <= strlen(text); step++) {
        char *actual = cut(text, step, is_list);
        cr_assert_str_eq(actual, expected, "by %zu: %s", step, actual);
        free(actual);
    }
}

Test(framing, cuts_a_watch_into_events)
{
    expect_at_every_split("{\"a\":\"x\\ny\"}\n\n{\"b\":[1]}\r\n", false,
                          "{\"a\":\"x\\ny\"}|{\"b\":[1]}|");
    expect_at_every_split("{}\n{\"a\":", false, "{}|cut");
    expect_at_every_split("{}\n<html>\n{}\n", false, "{}|invalid");
}

Test(framing, cuts_a_list_into_items_whatever_their_strings_hold)
{
    expect_at_every_split("{\"x\":[{\"items\":[1]}],\"items\" : [ {\"a\":\"}]\\\"\\\\\"} "
                          ",{\"items\":[{}]}],\"m\":\"[\"}",
                          true,
                          "{\"a\":\"}]\\\"\\\\\"}|{\"items\":[{}]}|{\"x\":[{\"items\":[1]}],"
                          "\"items\" : [],\"m\":\"[\"}");
    expect_at_every_split("{\"items\":[{\"long\":\"0123456789abcdef{0123456789\\\\\\\"abcdef]"
                          "0123456789\",\"b\":[[],{}]}]}",
                          true,
                          "{\"long\":\"0123456789abcdef{0123456789\\\\\\\"abcdef]0123456789\","
                          "\"b\":[[],{}]}|{\"items\":[]}");
    expect_at_every_split("{\"items\":null}", true, "{\"items\":null}");
    expect_at_every_split("{\"kind\":\"PolicyList\"}", true, "{\"kind\":\"PolicyList\"}");
}

Test(framing, takes_nothing_else_for_a_list)
{
    expect_at_every_split("{\"items\":[{},{\"a\":", true, "{}|cut");
    expect_at_every_split("{\"items\":[{}]", true, "{}|cut");
    expect_at_every_split("{\"kind\":\"Status\"}", true, "cut");
    expect_at_every_split("{\"items\":[3]}", true, "invalid");
    expect_at_every_split("{\"items\":[{\"a\"}]}", true, "invalid");
    expect_at_every_split("]]}}[", true, "cut");
}

Test(framing, refuses_an_endless_frame)
{
    static const char start[] = "{\"items\":[{\"a\":\"";
    size_t size = SF_MAX_FRAME_SIZE + sizeof start;
    char *text = memset(calloc(size + 1, 1), 'x', size);
    memcpy(text, start, sizeof start - 1);
    for (int is_list = 0; is_list < 2; is_list++) {
        char *actual = cut(text, 8 << 20, is_list);
        cr_expect_str_eq(actual, "too large");
        free(actual);
    }
    free(text);
}
