#include "base/buf.h"
#include "kube/cache.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct sf_cache *cache;
static struct sf_buf changes; /* as in "+a1 ~a2 -a2 " */

static void note_change(void *user, const struct sf_change *change)
{
    (void)user;
    const sf_object *object = change->after ? change->after : change->before;
    char sign = change->before ? '~' : '+';
    sf_buf_printf(&changes, "%c%s%s%s ", change->after ? sign : '-', sf_name(object),
                  sf_resource_version(object), change->initial ? "!" : "");
}

static void open_cache(void (*changed)(void *, const struct sf_change *), void *user)
{
    cache = sf_cache_new(
        &(struct sf_cache_options){.resource = &sf_secrets, .changed = changed, .user = user});
}

static void set_up(void)
{
    open_cache(note_change, NULL);
}

static void tear_down(void)
{
    sf_cache_free(cache);
    sf_buf_free(&changes);
}

TestSuite(cache, .init = set_up, .fini = tear_down, .timeout = 60);

/* Valid until the next call. */
static const struct sf_outline *item_with_uid(char name, uint64_t version, int uid)
{
    static char json[128];
    static struct sf_outline outline;
    int size = snprintf(
        json, sizeof json,
        "{\"metadata\":{\"name\":\"%c\",\"uid\":\"%d\",\"resourceVersion\":\"%" PRIu64 "\"}}", name,
        uid, version);
    sf_outline_read(&outline, (sf_value){json, (size_t)size});
    return &outline;
}

static const struct sf_outline *item(char name, uint64_t version)
{
    return item_with_uid(name, version, 0);
}

static void offer(const struct sf_outline *outline, bool selected)
{
    const sf_object *object = sf_object_from(outline, NULL, NULL);
    sf_cache_offer(cache, object, selected);
    sf_object_unref(object);
}

/* `items` is as in "a1 b2". */
static void feed(const char *items, void (*take)(struct sf_cache *, const struct sf_outline *))
{
    for (char *end; *items; items = end + (*end == ' '))
        take(cache, item(*items, strtoull(items + 1, &end, 10)));
}

static void list(const char *items, uint64_t version)
{
    sf_cache_begin_list(cache);
    feed(items, sf_cache_list_item);
    sf_cache_end_list(cache, version);
}

static enum sf_audit_verdict audit(const char *items, uint64_t version)
{
    sf_cache_begin_audit(cache);
    feed(items, sf_cache_audit_item);
    sf_cache_end_audit(cache, version);
    return sf_cache_audit_verdict(cache);
}

static void expect_changes(const char *expected)
{
    cr_expect_str_eq(sf_buf_text(&changes), expected, "saw \"%s\"", sf_buf_text(&changes));
    sf_buf_truncate(&changes, 0);
}

Test(cache, reports_what_a_relist_changed_and_nothing_else)
{
    list("a1 b2 c3", 5);
    expect_changes("+a1! +b2! +c3! ");
    list("a1 b7 d8", 9);
    expect_changes("~b7 +d8 -c3 ");
    sf_cache_event(cache, item('c', 6), false);
    expect_changes("");
}

Test(cache, takes_a_new_uid_for_a_new_object)
{
    list("a1", 1);
    sf_cache_event(cache, item_with_uid('a', 3, 1), false);
    expect_changes("+a1! -a1 +a3 ");
}

Test(cache, applies_deletions_that_share_a_version)
{
    list("a1 b2", 2);
    sf_cache_event(cache, item('a', 3), true);
    sf_cache_event(cache, item('b', 3), true);
    expect_changes("+a1! +b2! -a1 -b2 ");
}

Test(cache, keeps_writes_that_overtook_a_list)
{
    list("", 1);
    sf_cache_begin_list(cache);
    offer(item('a', 9), true);
    offer(item('b', 10), false);
    offer(item('c', 11), true);
    feed("a2 b3", sf_cache_list_item);
    sf_cache_end_list(cache, 5);
    sf_cache_event(cache, item('b', 6), false);
    expect_changes("+a9 +c11 ");
}

Test(cache, believes_a_list_from_a_restored_server)
{
    list("a50 b60", 70);
    offer(item('c', 80), false);
    cr_expect_eq(audit("a5 c6", 7), SF_AUDIT_FAILED);
    list("a5 c6", 7);
    sf_cache_event(cache, item('a', 8), false);
    expect_changes("+a50! +b60! ~a5 +c6 -b60 ~a8 ");
}

Test(cache, fails_an_audit_that_no_watch_could_satisfy)
{
    list("a5", 10);
    cr_expect_eq(audit("a7", 10), SF_AUDIT_FAILED);
    cr_expect_eq(audit("a5 b7", 10), SF_AUDIT_FAILED);
    cr_expect_eq(audit("a3", 20), SF_AUDIT_FAILED);
    cr_expect_eq(audit("a5", 20), SF_AUDIT_PASSED);
}

Test(cache, passes_an_audit_once_the_watch_has_caught_up)
{
    list("a1 b2", 2);
    cr_expect_eq(audit("a4", 9), SF_AUDIT_BEHIND);
    sf_cache_event(cache, item('c', 3), false);
    cr_expect_eq(sf_cache_audit_verdict(cache), SF_AUDIT_BEHIND);
    sf_cache_event(cache, item('a', 4), false);
    cr_expect_eq(sf_cache_audit_verdict(cache), SF_AUDIT_PASSED);
    sf_cache_event(cache, item('d', 8), false);
    expect_changes("+a1! +b2! +c3 ~a4 -b2 -c3 ");
    cr_expect_eq(sf_cache_position(cache), 9);
}

/* ---- Random histories, in which writes, replies, events and reads overtake one another. ---- */

enum {
    KEYS = 3,
    WRITES = 60
};

struct state {
    uint64_t version; /* of the key's last write */
    int uid;
    bool exists;
    bool selected;
};

struct model {
    uint64_t random;
    struct state at[WRITES + 1][KEYS]; /* the server at each version */
    int written[WRITES + 1];           /* the key that each version changed */
    uint64_t now;
    uint64_t watched;
    uint64_t shown[KEYS]; /* the earliest version that fits all that the cache has shown */

    enum {
        IDLE,
        LISTING,
        AUDITING,
        CATCHING_UP
    } read;
    uint64_t read_version; /* 0 until the server has taken the request */
    int next_key;
    int audits_passed;
};

static uint64_t pick(struct model *model, uint64_t choices)
{
    model->random = model->random * 6364136223846793005U + 1442695040888963407U;
    return (model->random >> 33) % choices;
}

static const struct sf_outline *item_of(int key, struct state state)
{
    return item_with_uid((char)('a' + key), state.version, state.uid);
}

/* Moves on to the first version from `floor` at which the key was as the cache has it. */
static void check_key(struct model *model, int key, uint64_t floor)
{
    const struct sf_slot *slot =
        sf_store_find(sf_cache_store(cache), (char[]){(char)('a' + key), 0});
    uint64_t cached = slot ? sf_object_version(slot->object) : 0;
    uint64_t version = model->shown[key] > floor ? model->shown[key] : floor;
    while (version <= model->now &&
           cached != (model->at[version][key].selected ? model->at[version][key].version : 0))
        version++;
    if (version > model->now)
        cr_assert_fail("key %d went back to %" PRIu64, key, cached);
    model->shown[key] = version;
}

static void check_change(void *user, const struct sf_change *change)
{
    check_key(user, sf_name(change->after ? change->after : change->before)[0] - 'a', 0);
}

static void check_all(struct model *model, uint64_t floor)
{
    for (int key = 0; key < KEYS; key++)
        check_key(model, key, floor);
}

static void write_something(struct model *model)
{
    uint64_t version = ++model->now;
    memcpy(model->at[version], model->at[version - 1], sizeof model->at[0]);
    struct state *state = &model->at[version][model->written[version] = (int)pick(model, KEYS)];
    state->version = version;
    state->uid += !state->exists;
    state->exists = !state->exists || pick(model, 4);
    state->selected = state->exists && pick(model, 3);
}

static void deliver_reply(struct model *model)
{
    uint64_t version = model->now;
    for (uint64_t lag = pick(model, 5); lag && version > 1; lag--)
        version--;
    int key = model->written[version];
    struct state state = model->at[version][key];
    if (state.exists) {
        offer(item_of(key, state), state.selected);
        check_key(model, key, version);
    }
}

static void deliver_event(struct model *model)
{
    uint64_t version = ++model->watched;
    int key = model->written[version];
    struct state state = model->at[version][key];
    if (state.selected || model->at[version - 1][key].selected)
        sf_cache_event(cache, item_of(key, state), !state.selected);
    else if (!pick(model, 4))
        sf_cache_bookmark(cache, version);
    check_all(model, version);
}

static void begin_read(struct model *model, bool is_list)
{
    model->read = is_list ? LISTING : AUDITING;
    model->read_version = 0;
    model->next_key = 0;
    (is_list ? sf_cache_begin_list : sf_cache_begin_audit)(cache);
}

static void judge(struct model *model)
{
    enum sf_audit_verdict verdict = sf_cache_audit_verdict(cache);
    if (verdict == SF_AUDIT_FAILED ||
        (verdict == SF_AUDIT_BEHIND && model->watched >= model->read_version))
        cr_assert_fail("a sound cache did not pass");
    if (verdict == SF_AUDIT_PASSED) {
        check_all(model, model->read_version);
        model->read = IDLE;
        model->audits_passed++;
    }
}

static void continue_read(struct model *model)
{
    bool is_list = model->read == LISTING;
    if (model->read == IDLE || !pick(model, 30)) {
        begin_read(model, is_list || !pick(model, 4));
    } else if (model->read == CATCHING_UP) {
        judge(model);
    } else if (!model->read_version) {
        model->read_version = model->now;
    } else if (model->next_key < KEYS) {
        int key = model->next_key++;
        struct state state = model->at[model->read_version][key];
        if (state.selected)
            (is_list ? sf_cache_list_item : sf_cache_audit_item)(cache, item_of(key, state));
    } else if (is_list) {
        sf_cache_end_list(cache, model->watched = model->read_version);
        check_all(model, model->read_version);
        model->read = IDLE;
    } else {
        sf_cache_end_audit(cache, model->read_version);
        model->read = CATCHING_UP;
    }
}

Test(cache, never_goes_back_in_any_order_of_writes_replies_events_and_reads)
{
    int audits_passed = 0;
    for (uint64_t seed = 0; seed < 600; seed++) {
        struct model model = {.random = seed};
        sf_cache_free(cache);
        open_cache(check_change, &model);
        write_something(&model);
        begin_read(&model, true);
        while (model.now < WRITES) {
            uint64_t choice = pick(&model, 8);
            if (choice == 0)
                write_something(&model);
            else if (choice == 1)
                deliver_reply(&model);
            else if (choice > 2 + seed % 2)
                continue_read(&model);
            else if (model.read != LISTING && model.watched < model.now)
                deliver_event(&model);
        }
        audits_passed += model.audits_passed;
    }
    cr_expect_gt(audits_passed, 2000);
}

static bool is_wanted(void *names, const sf_object *metadata)
{
    return strstr(names, sf_name(metadata));
}

Test(cache, keeps_only_what_passes_its_sieve_and_takes_in_what_was_passed_over)
{
    char wanted[] = "a  ";
    sf_cache_free(cache);
    cache = sf_cache_new(&(struct sf_cache_options){
        .resource = &sf_secrets, .sift = is_wanted, .changed = note_change, .user = wanted});
    list("a1 b2 c3", 5);
    sf_cache_event(cache, item('c', 6), false);
    expect_changes("+a1! ");

    wanted[1] = 'b';
    const sf_object *fetched = sf_object_from(item('b', 9), NULL, NULL);
    sf_cache_insert(cache, fetched);
    sf_cache_event(cache, item('b', 7), false);
    sf_cache_event(cache, item('b', 10), false);
    sf_cache_insert(cache, fetched);
    sf_object_unref(fetched);
    expect_changes("+b9 ~b10 ");

    wanted[0] = ' ';
    sf_cache_event(cache, item('a', 11), false);
    expect_changes("-a1 ");
}
