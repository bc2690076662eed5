/* Every watcher of the Leases receives each summary, so tenants and objects are written as rows,
 * and a figure of zero is left out. A reader passes over members and columns that it does not
 * know, which leaves a later release room to add some. */
#include "shard/ring/load.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/object.h"

#include <inttypes.h>
#include <string.h>

#define MAX_WORKERS 1e4
#define MAX_KEYS 1e8
#define MAX_MS 1e13
/* Places are lent, estimates overshoot as load changes, and figures are rounded. */
#define LENT_WORKERS 16
#define OVERSHOOT 4
#define ROUNDING 1.01

static const char *const states[] = {
    [SF_OBJECT_IDLE] = "idle", [SF_OBJECT_QUEUED] = "queued", [SF_OBJECT_RUNNING] = "running"};

enum figure_kind {
    WORKERS, /* a double; the others are integers */
    COUNT,
    WORK,
    WAIT,
};

static const double limits[] = {
    [WORKERS] = MAX_WORKERS, [COUNT] = MAX_KEYS, [WORK] = MAX_MS, [WAIT] = MAX_MS};

static const struct figure {
    const char *name;
    size_t offset;
    enum figure_kind kind;
} figures[] = {
    {"workers", offsetof(struct sf_controller_load, workers), COUNT},
    {"running", offsetof(struct sf_controller_load, running), COUNT},
    {"busy", offsetof(struct sf_controller_load, busy), WORKERS},
    {"blocked", offsetof(struct sf_controller_load, blocked), WORKERS},
    {"load", offsetof(struct sf_controller_load, load), WORKERS},
    {"queued", offsetof(struct sf_controller_load, queued), COUNT},
    {"backlogMs", offsetof(struct sf_controller_load, backlog_ms), WORK},
    {"cappedMs", offsetof(struct sf_controller_load, capped_ms), WORK},
    {"throttledMs", offsetof(struct sf_controller_load, throttled_ms), WORK},
    {"resyncMs", offsetof(struct sf_controller_load, resync_ms), WORK},
    {"waitMs", offsetof(struct sf_controller_load, wait_ms), WAIT},
    {"oldestMs", offsetof(struct sf_controller_load, oldest_ms), WAIT},
    {"workerWaitMs", offsetof(struct sf_controller_load, worker_wait_ms), WAIT},
    {"fullMs", offsetof(struct sf_controller_load, full_ms), WAIT},
};

static double get_figure(const struct sf_controller_load *load, const struct figure *figure)
{
    const void *field = (const char *)load + figure->offset;
    return figure->kind == WORKERS ? *(const double *)field : (double)*(const int64_t *)field;
}

static void set_figure(struct sf_controller_load *load, const struct figure *figure, double value)
{
    void *field = (char *)load + figure->offset;
    if (figure->kind == WORKERS)
        *(double *)field = value;
    else
        *(int64_t *)field = (int64_t)value;
}

const char *sf_object_state_name(enum sf_object_state state)
{
    return states[state];
}

char *sf_load_object_name(const struct sf_load *load, const struct sf_object_load *object,
                          struct sf_arena *arena)
{
    return sf_arena_format(arena, "%s/%s", load->figures.controllers[object->controller].resource,
                           object->key);
}

/* Writing */

static void add_string(struct sf_buf *text, const char *before, const char *string)
{
    sf_buf_add_text(text, before);
    sf_buf_add_json_string(text, string, strlen(string));
}

/* To the millionth, and without printf's "%f", whose decimal point follows the program's locale. */
static void add_number(struct sf_buf *text, const char *before, double number)
{
    int64_t whole = (int64_t)number;
    int64_t fraction = (int64_t)((number - (double)whole) * 1e6 + 0.5);
    sf_buf_printf(text, "%s%" PRId64 ".%06" PRId64, before, whole + fraction / 1000000,
                  fraction % 1000000);
    size_t size = text->size;
    while (text->data[size - 1] == '0')
        size--;
    sf_buf_truncate(text, size - (text->data[size - 1] == '.'));
}

static void add_controller(struct sf_buf *text, const struct sf_controller_load *controller)
{
    add_string(text, "{\"name\":", controller->name);
    add_string(text, ",\"resource\":", controller->resource);
    for (const struct figure *figure = figures; figure < figures + SF_COUNT_OF(figures); figure++) {
        double value = get_figure(controller, figure);
        if (value > 0) {
            add_string(text, ",", figure->name);
            add_number(text, ":", value);
        }
    }
    sf_buf_add_char(text, '}');
}

static void add_tenant(struct sf_buf *text, const struct sf_tenant_load *tenant)
{
    add_string(text, "[", tenant->name);
    add_number(text, ",", tenant->busy);
    add_number(text, ",", tenant->load);
    sf_buf_printf(text, ",%" PRId64 ",%" PRId64 "%s]", tenant->queued, tenant->backlog_ms,
                  tenant->capped ? ",true" : "");
}

static void add_object(struct sf_buf *text, const struct sf_object_load *object)
{
    sf_buf_printf(text, "[%zu", object->controller);
    add_string(text, ",", object->key);
    add_string(text, ",", object->tenant);
    add_number(text, ",", object->load);
    add_number(text, ",", (double)(int64_t)(object->cost_ms * 100 + 0.5) / 100);
    sf_buf_printf(text, ",%" PRId64 ",\"%s\",%" PRId64 "%s]", object->measured_ms,
                  states[object->state], object->behind, object->fixed ? ",true" : "");
}

void sf_load_write(const struct sf_load *load, struct sf_buf *text)
{
    const struct sf_load_figures *all = &load->figures;
    size_t limit = text->size + SF_MAX_LOAD_BYTES - strlen("]}");
    add_string(text, "{\"by\":", load->leader);
    add_string(text, ",\"at\":", sf_micro_timestamp(load->measured_us).text);
    sf_buf_printf(text, ",\"spanMs\":%" PRId64 ",\"controllers\":[", all->span_ms);
    for (size_t i = 0; i < all->controller_count; i++) {
        sf_buf_add_text(text, i ? "," : "");
        add_controller(text, &all->controllers[i]);
    }
    sf_buf_add_text(text, "],\"tenants\":[");
    for (size_t i = 0; i < all->tenant_count; i++) {
        sf_buf_add_text(text, i ? "," : "");
        add_tenant(text, &all->tenants[i]);
    }
    sf_buf_add_text(text, "],\"objects\":[");
    for (size_t i = 0; i < all->object_count; i++) {
        size_t size = text->size;
        sf_buf_add_text(text, i ? "," : "");
        add_object(text, &all->objects[i]);
        if (text->size > limit) {
            sf_buf_truncate(text, size);
            break;
        }
    }
    sf_buf_add_text(text, "]}");
}

/* Reading */

struct reader {
    struct sf_arena *arena;
    bool absurd;
};

static void require(struct reader *reader, bool condition)
{
    reader->absurd = reader->absurd || !condition;
}

static double read_number(struct reader *reader, sf_value value, double most)
{
    double number = sf_to_double(value, -1);
    require(reader, number >= 0 && number <= most);
    return reader->absurd ? 0 : number;
}

static const char *read_string(struct reader *reader, sf_value value)
{
    const char *string = sf_json_string(reader->arena, value);
    require(reader, string);
    return string;
}

static void *room_for(struct reader *reader, sf_value array, size_t item_size)
{
    require(reader, sf_is_array(array));
    return sf_arena_alloc(reader->arena, sf_count(array) + 1, item_size);
}

static sf_value next_column(sf_cursor *row)
{
    return sf_next(row) ? row->value : (sf_value){0};
}

static double most_load(const struct sf_controller_load *controller)
{
    return (double)(controller->workers + LENT_WORKERS) * OVERSHOOT;
}

static struct sf_controller_load read_controller(struct reader *reader, sf_value json,
                                                 struct sf_controller_load *total)
{
    struct sf_controller_load load = {.name = read_string(reader, sf_member(json, "name")),
                                      .resource = read_string(reader, sf_member(json, "resource"))};
    for (const struct figure *figure = figures; figure < figures + SF_COUNT_OF(figures); figure++) {
        sf_value member = sf_member(json, figure->name);
        double value = member.json ? read_number(reader, member, limits[figure->kind]) : 0;
        double others = get_figure(total, figure);
        set_figure(&load, figure, value);
        if (figure->kind != WAIT)
            set_figure(total, figure, others + value);
        else if (value > others)
            set_figure(total, figure, value);
    }
    double places = (double)(load.workers + LENT_WORKERS);
    require(reader, load.workers >= 1 && (double)load.workers <= MAX_WORKERS);
    require(reader, (double)load.running <= places && load.busy <= places * ROUNDING);
    require(reader, load.blocked <= load.busy * ROUNDING && load.load <= most_load(&load));
    require(reader, load.capped_ms + load.throttled_ms + load.resync_ms <= load.backlog_ms);
    require(reader, load.queued || !load.backlog_ms);
    return load;
}

static struct sf_tenant_load read_tenant(struct reader *reader, sf_value json,
                                         const struct sf_load *load)
{
    double most = most_load(&load->total) * (double)load->figures.controller_count;
    sf_cursor row = sf_each(json);
    struct sf_tenant_load tenant = {.name = read_string(reader, next_column(&row))};
    tenant.busy = read_number(reader, next_column(&row), most);
    tenant.load = read_number(reader, next_column(&row), most);
    tenant.queued = (int64_t)read_number(reader, next_column(&row), (double)load->total.queued);
    tenant.backlog_ms = (int64_t)read_number(reader, next_column(&row), MAX_MS);
    tenant.capped = sf_to_bool(next_column(&row), false);
    return tenant;
}

static enum sf_object_state read_state(struct reader *reader, sf_value value)
{
    for (size_t i = 0; i < SF_COUNT_OF(states); i++) {
        if (sf_string_is(value, states[i]))
            return (enum sf_object_state)i;
    }
    require(reader, false);
    return SF_OBJECT_IDLE;
}

static struct sf_object_load read_object(struct reader *reader, sf_value json,
                                         const struct sf_load *load)
{
    double controllers = (double)load->figures.controller_count;
    sf_cursor row = sf_each(json);
    struct sf_object_load object = {
        .controller = (size_t)read_number(reader, next_column(&row), controllers - 1)};
    object.key = read_string(reader, next_column(&row));
    object.tenant = read_string(reader, next_column(&row));
    /* An object has one worker of each controller at most. */
    object.load = read_number(reader, next_column(&row), controllers * ROUNDING);
    object.cost_ms = read_number(reader, next_column(&row), MAX_MS);
    object.measured_ms = (int64_t)read_number(reader, next_column(&row), MAX_MS);
    object.state = read_state(reader, next_column(&row));
    object.behind = (int64_t)read_number(reader, next_column(&row), MAX_KEYS);
    object.fixed = sf_to_bool(next_column(&row), false);
    require(reader, !sf_is_empty(object.key));
    return object;
}

static void read_figures(struct reader *reader, sf_value json, struct sf_load *load)
{
    struct sf_load_figures *all = &load->figures;
    all->span_ms = (int64_t)read_number(reader, sf_member(json, "spanMs"), MAX_MS);
    sf_value rows = sf_member(json, "controllers");
    all->controllers = room_for(reader, rows, sizeof *all->controllers);
    SF_EACH (row, rows)
        all->controllers[all->controller_count++] =
            read_controller(reader, row.value, &load->total);
    require(reader, all->controller_count);

    rows = sf_member(json, "tenants");
    all->tenants = room_for(reader, rows, sizeof *all->tenants);
    SF_EACH (row, rows)
        all->tenants[all->tenant_count++] = read_tenant(reader, row.value, load);

    rows = sf_member(json, "objects");
    all->objects = room_for(reader, rows, sizeof *all->objects);
    SF_EACH (row, rows)
        all->objects[all->object_count++] = read_object(reader, row.value, load);
}

static int64_t read_time(struct reader *reader, sf_value value)
{
    const char *text = read_string(reader, value);
    int64_t wall_us = 0;
    require(reader, text && sf_timestamp_parse(text, &wall_us));
    return wall_us;
}

enum sf_load_status sf_load_of(const sf_object *lease, struct sf_arena *arena, struct sf_load *load)
{
    *load = (struct sf_load){0};
    const char *text =
        lease ? sf_json_string(arena, sf_annotation(lease, SF_LEASE_LOAD_ANNOTATION)) : NULL;
    if (!text)
        return SF_LOAD_MISSING;
    struct reader reader = {arena};
    sf_value json = sf_parse(text, strlen(text));
    struct sf_load read = {.leader = read_string(&reader, sf_member(json, "by"))};
    if (read.leader && !sf_string_is(sf_get(lease, "/spec/holderIdentity"), read.leader))
        return SF_LOAD_MISSING;
    read.measured_us = read_time(&reader, sf_member(json, "at"));
    int64_t renewed_us = read_time(&reader, sf_get(lease, "/spec/renewTime"));
    read.age_ms = sf_max(0, (renewed_us - read.measured_us) / 1000);
    read_figures(&reader, json, &read);
    int64_t duration_s = sf_to_int(sf_get(lease, "/spec/leaseDurationSeconds"), 0);
    if (reader.absurd || (read.measured_us - renewed_us) / 1000000 > duration_s)
        return SF_LOAD_ABSURD;
    if (read.age_ms / 1000 >= duration_s)
        return SF_LOAD_STALE;
    *load = read;
    return SF_LOAD_REPORTED;
}
