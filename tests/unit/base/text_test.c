#include "base/alloc.h"
#include "base/clock.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/text.h"

#include <criterion/criterion.h>

static struct sf_buf buf;

static void tear_down(void)
{
    sf_buf_free(&buf);
}

TestSuite(text, .fini = tear_down, .timeout = 60);

Test(text, hashes_stay_as_they_are_stored)
{
    cr_assert_eq(sf_hash_text("shard0", 0), 0x98678b48af921b51U);
    cr_assert_eq(sf_hash_text("shard0", 7), 0x6436615c86acff82U);
}

Test(text, durations_read_as_in_go)
{
    static const struct {
        const char *text;
        int64_t ms;
    } good[] = {{"0", 0},           {"300ms", 300}, {"1.5s", 1500}, {".5m", 30000},
                {"1h30m", 5400000}, {"+2s", 2000},  {"1us", 1},     {"0s", 0}};
    for (size_t i = 0; i < SF_COUNT_OF(good); i++) {
        int64_t ms = -1;
        cr_assert_eq(sf_duration_parse(good[i].text, &ms, NULL), SF_OK, "%s", good[i].text);
        cr_assert_eq(ms, good[i].ms, "%s", good[i].text);
        cr_assert_eq(sf_duration_parse(sf_duration_text(ms).text, &ms, NULL), SF_OK);
        cr_assert_eq(ms, good[i].ms, "%s, printed and read again", good[i].text);
    }
    static const char *const bad[] = {"", "5", "s", "-1s", "1d", "1s ", "1e3s", ".s", "9999999h"};
    for (size_t i = 0; i < SF_COUNT_OF(bad); i++)
        cr_assert_eq(sf_duration_parse(bad[i], &(int64_t){0}, NULL), SF_EINVAL, "%s", bad[i]);
}

Test(text, backoff_doubles_up_to_its_limit)
{
    cr_assert_eq(sf_backoff_ms(5, 1000000, 0), 5);
    cr_assert_eq(sf_backoff_ms(5, 1000000, 3), 40);
    cr_assert_eq(sf_backoff_ms(5, 1000000, 4000000000U), 1000000);
}

Test(text, timestamps_have_six_digits_and_read_with_offsets)
{
    cr_assert_str_eq(sf_micro_timestamp(1700000000000120).text, "2023-11-14T22:13:20.000120Z");
    int64_t wall_us = 0;
    cr_assert(sf_timestamp_parse("2023-11-15T00:13:20.5+02:00", &wall_us));
    cr_assert_eq(wall_us, 1700000000500000);
    cr_assert_not(sf_timestamp_parse("2023-11-15T00:13:20", &wall_us));
}

Test(text, names_follow_rfc_1123)
{
    cr_assert(sf_is_dns_label("a-1") && sf_is_dns_subdomain("a.b-c.d"));
    static const char *const bad[] = {"", "-a", "a-", "A", "a_b", "a..b", "a.", ".a", "a/b"};
    for (size_t i = 0; i < SF_COUNT_OF(bad); i++)
        cr_assert_not(sf_is_dns_label(bad[i]) || sf_is_dns_subdomain(bad[i]), "%s", bad[i]);
}

Test(text, stays_text_in_json_urls_and_terminals)
{
    static const char hostile[] = "a\"\\\n\x1b[2J\xff\xc2\x9b\xed\xa0\x80\xe2\x82\xac";
    sf_buf_add_json_string(&buf, hostile, sizeof hostile - 1);
    cr_assert_str_eq(buf.data,
                     "\"a\\\"\\\\\\n\\u001b[2J\\ufffd\\u009b\\ufffd\\ufffd\\ufffd\xe2\x82\xac\"");
    sf_buf_truncate(&buf, 0);
    sf_buf_add_printable(&buf, hostile);
    cr_assert_str_eq(buf.data, "a\"\\\\x0a\\x1b[2J\\xff\\xc2\\x9b\\xed\\xa0\\x80\xe2\x82\xac");
    sf_buf_truncate(&buf, 0);
    sf_buf_add_url_escaped(&buf, "a/b?c=d&e #%");
    cr_assert_str_eq(buf.data, "a%2Fb%3Fc%3Dd%26e%20%23%25");
}

Test(text, base64_round_trips_and_refuses_rubbish)
{
    sf_buf_add_base64(&buf, "a\0b\xff", 4);
    cr_assert_str_eq(buf.data, "YQBi/w==");
    sf_buf_truncate(&buf, 0);
    cr_assert(sf_buf_add_unbase64(&buf, "YQBi\r\n/w==", 10));
    cr_assert(buf.size == 4 && memcmp(buf.data, "a\0b\xff", 4) == 0);
    cr_assert_not(sf_buf_add_unbase64(&buf, "YQ*i", 4) || sf_buf_add_unbase64(&buf, "YQBi-x", 6));
    cr_assert_eq(buf.size, 4);
}

Test(text, a_log_entry_is_one_line_whatever_it_holds)
{
    const char *const fields[] = {"it failed", "name", "x\nlevel=info", "none", NULL, "n",
                                  "1",         NULL};
    sf_log_render(&buf, SF_LOG_TEXT, 0, SF_LOG_WARN, fields);
    cr_assert_str_eq(buf.data, "ts=1970-01-01T00:00:00.000000Z level=warn msg=\"it failed\" "
                               "name=\"x\\nlevel=info\" n=1\n");
    sf_buf_truncate(&buf, 0);
    sf_log_render(&buf, SF_LOG_JSON, 0, SF_LOG_WARN, fields);
    cr_assert_str_eq(buf.data, "{\"ts\":\"1970-01-01T00:00:00.000000Z\",\"level\":\"warn\",\"msg\":"
                               "\"it failed\",\"name\":\"x\\nlevel=info\",\"n\":\"1\"}\n");
}

Test(heap, yields_in_order_through_moves_and_removals, .timeout = 60)
{
    static struct sf_heap_node nodes[500];
    struct sf_heap heap = {0};
    for (int64_t i = 0; i < 1000; i++)
        sf_heap_set(&heap, &nodes[i % 500], i * 7919 % 101);
    for (size_t i = 0; i < 500; i += 5)
        sf_heap_remove(&heap, &nodes[i]);
    size_t count = 0;
    int64_t last = -1;
    for (struct sf_heap_node *node; (node = sf_heap_first(&heap)); count++) {
        cr_assert_geq(node->key, last);
        last = node->key;
        sf_heap_remove(&heap, node);
    }
    cr_assert_eq(count, 400);
    sf_heap_free(&heap);
}

Test(text, durations_print_as_in_go)
{
    static const struct {
        int64_t ms;
        const char *text;
    } cases[] = {{0, "0s"},        {300, "300ms"},      {1500, "1.5s"},
                 {120000, "2m0s"}, {3600000, "1h0m0s"}, {3719999, "1h1m59.999s"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_str_eq(sf_duration_text(cases[i].ms).text, cases[i].text);
}
