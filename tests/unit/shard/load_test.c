#include "base/alloc.h"
#include "base/json.h"
#include "fixture.h"
#include "kube/object.h"
#include "shard/ring/load.h"

#include <string.h>

#define AT_US 1798761600000000 /* 2027-01-01T00:00:00Z */
#define HEAD "{\"by\":\"a\",\"at\":\"2027-01-01T00:00:00Z\",\"spanMs\":1,"
#define SUMMARY(figures, tenants, objects)                                                         \
    HEAD "\"controllers\":[{\"name\":\"w\",\"resource\":\"ws\"," figures                           \
         "}],\"tenants\":[" tenants "],\"objects\":[" objects "]}"
#define FOUR "\"workers\":4"

static struct sf_arena arena;
static struct sf_load load;

static void tear_down(void)
{
    sf_arena_clear(&arena);
}

TestSuite(load, .fini = tear_down, .timeout = 300);

static enum sf_load_status read_lease(const char *summary, const char *holder, const char *renewed)
{
    sf_doc *doc = sf_json_doc(&arena);
    sf_set_string(doc, "/metadata/name", "ring.a");
    if (summary)
        sf_set_entry(doc, "/metadata/annotations", SF_LEASE_LOAD_ANNOTATION, summary);
    sf_set_string(doc, "/spec/holderIdentity", holder);
    sf_set_string(doc, "/spec/renewTime", renewed);
    sf_set_int(doc, "/spec/leaseDurationSeconds", 15);
    const sf_object *lease = sf_object_new(sf_doc_value(doc), NULL, NULL);
    enum sf_load_status status = sf_load_of(lease, &arena, &load);
    sf_object_unref(lease);
    return status;
}

static enum sf_load_status read_summary(const char *summary)
{
    return read_lease(summary, "a", "2027-01-01T00:00:00.25Z");
}

static const char *written(struct sf_load_figures figures)
{
    struct sf_buf text = {0};
    sf_load_write(&(struct sf_load){"a", AT_US, figures}, &text);
    return sf_arena_keep(&arena, sf_buf_take(&text), free);
}

Test(load, survives_the_lease_and_is_totalled)
{
    struct sf_controller_load controllers[] = {
        {"w", "widgets.example.com", 4, .busy = 3.9999999, .load = 2.5, .queued = 10,
         .backlog_ms = 900, .capped_ms = 100, .wait_ms = 70},
        {"g", "gadgets.example.com", 2, .load = 0.25, .queued = 1, .wait_ms = 200},
    };
    struct sf_tenant_load tenant = {"bl\"ue", 1.5, 1.25, 3, 100, true};
    struct sf_object_load object = {1,     "ns/db",          "",   0.000213, 12.5,
                                    30000, SF_OBJECT_QUEUED, true, 2};
    cr_assert_eq(
        read_summary(written((struct sf_load_figures){9, controllers, 2, &tenant, 1, &object, 1})),
        SF_LOAD_REPORTED);
    cr_assert(load.age_ms == 250 && load.figures.span_ms == 9);
    cr_assert(load.total.workers == 6 && load.total.busy == 4 && load.total.load == 2.75);
    cr_assert(load.total.queued == 11 && load.total.capped_ms == 100 && load.total.wait_ms == 200);
    tenant = load.figures.tenants[0];
    cr_assert_str_eq(tenant.name, "bl\"ue");
    cr_assert(tenant.busy == 1.5 && tenant.load == 1.25 && tenant.queued == 3 && tenant.capped);
    object = load.figures.objects[0];
    cr_assert_str_eq(sf_load_object_name(&load, &object, &arena), "gadgets.example.com/ns/db");
    cr_assert_float_eq(object.load, 0.000213, 1e-9);
    cr_assert(object.cost_ms == 12.5 && object.measured_ms == 30000);
    cr_assert(object.state == SF_OBJECT_QUEUED && object.fixed && object.behind == 2);
}

Test(load, leaves_out_the_objects_that_do_not_fit)
{
    struct sf_controller_load controller = {"w", "ws", 4};
    struct sf_object_load objects[100];
    for (size_t i = 0; i < 100; i++)
        objects[i] = (struct sf_object_load){0, sf_arena_format(&arena, "%0250zu", i), "t"};
    const char *text = written((struct sf_load_figures){1, &controller, 1, NULL, 0, objects, 100});
    cr_assert(strlen(text) <= SF_MAX_LOAD_BYTES);
    cr_assert_eq(read_summary(text), SF_LOAD_REPORTED);
    cr_assert(load.figures.object_count > 20 && load.figures.object_count < 100);
}

Test(load, counts_only_while_it_is_the_holders_and_recent)
{
    const char *summary = SUMMARY(FOUR, "", "");
    cr_assert_eq(read_summary(NULL), SF_LOAD_MISSING);
    cr_assert_eq(sf_load_of(NULL, &arena, &load), SF_LOAD_MISSING);
    cr_assert_eq(read_lease(summary, "b", "2027-01-01T00:00:01Z"), SF_LOAD_MISSING);
    cr_assert_eq(read_lease(summary, "", "2027-01-01T00:00:01Z"), SF_LOAD_MISSING);
    cr_assert_eq(read_lease(summary, "a", "2026-12-31T23:59:00Z"), SF_LOAD_ABSURD);
    cr_assert_eq(read_lease(summary, "a", "2026-12-31T23:59:59Z"), SF_LOAD_REPORTED);
    cr_assert_eq(read_lease(summary, "a", "2027-01-01T00:00:14Z"), SF_LOAD_REPORTED);
    cr_assert_eq(read_lease(summary, "a", "2027-01-01T00:00:15Z"), SF_LOAD_STALE);
    cr_assert_eq(load.total.workers, 0);
}

Test(load, passes_over_what_a_later_release_adds)
{
    cr_assert_eq(read_summary(SUMMARY(FOUR ",\"new\":[]", "[\"t\",0,0,0,0,false,7]",
                                      "[0,\"k\",\"t\",0,0,0,\"idle\",0,false,{}]")),
                 SF_LOAD_REPORTED);
}

Test(load, refuses_what_cannot_be_true)
{
    static const char *const absurd[] = {
        "",
        "[]",
        HEAD "\"controllers\":[],\"tenants\":[],\"objects\":[]}",
        SUMMARY("\"workers\":0", "", ""),
        SUMMARY("\"workers\":1e7", "", ""),
        SUMMARY(FOUR ",\"load\":-1", "", ""),
        SUMMARY(FOUR ",\"load\":1e999", "", ""),
        SUMMARY(FOUR ",\"load\":1000", "", ""),
        SUMMARY(FOUR ",\"busy\":\"3\"", "", ""),
        SUMMARY(FOUR ",\"busy\":100", "", ""),
        SUMMARY(FOUR ",\"busy\":1,\"blocked\":2", "", ""),
        SUMMARY(FOUR ",\"backlogMs\":5", "", ""),
        SUMMARY(FOUR ",\"queued\":1,\"backlogMs\":5,\"cappedMs\":6", "", ""),
        SUMMARY(FOUR, "[\"t\",0,0,1,0]", ""),
        SUMMARY(FOUR, "[\"t\"]", ""),
        SUMMARY(FOUR, "", "[1,\"k\",\"t\",0,0,0,\"idle\",0]"),
        SUMMARY(FOUR, "", "[0,\"\",\"t\",0,0,0,\"idle\",0]"),
        SUMMARY(FOUR, "", "[0,\"k\",\"t\",2,0,0,\"idle\",0]"),
        SUMMARY(FOUR, "", "[0,\"k\",\"t\",0,0,0,\"asleep\",0]"),
    };
    for (size_t i = 0; i < SF_COUNT_OF(absurd); i++)
        cr_assert_eq(read_summary(absurd[i]), SF_LOAD_ABSURD, "%s", absurd[i]);
}
