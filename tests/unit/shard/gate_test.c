/* A key's first letter is its tenant. */
#include "base/text.h"
#include "fixture.h"
#include "shard/owner/gate.h"

enum {
    LEASE_MS = 15000
};

static struct sf_gate *gate;
static const char *busy = "";  /* a prefix of the keys that are at work */
static const char *moves = ""; /* the keys whose moves have begun, in order */
static struct sf_move_order order;
static int reads, called_off;
static bool read_all;

static bool is_busy(void *user, const char *key)
{
    (void)user;
    return *busy && sf_has_prefix(key, busy);
}

static const char *tenant(void *user, const char *key)
{
    (void)user;
    return textf("%c", key[0]);
}

static void opened(void *user, const char *key)
{
    (void)user, (void)key;
}

static void read_caches(void *user, bool all_caches)
{
    (void)user;
    reads++;
    read_all = all_caches;
}

static void *move(void *user, const char *key, const struct sf_move_order *given)
{
    (void)user;
    moves = textf("%s%s ", moves, key);
    order = *given;
    return &order;
}

static void call_off(void *user, void *handle)
{
    (void)user, (void)handle;
    called_off++;
}

static void set_up(void)
{
    static const struct sf_gate_effects effects = {is_busy,     tenant, opened,
                                                   read_caches, move,   call_off};
    gate = sf_gate_new(&(struct sf_gate_options){&effects, NULL, true, LEASE_MS});
    sf_gate_follow_term(gate, SF_TERM_LEADING);
}

static void tear_down(void)
{
    sf_gate_free(gate);
}

TestSuite(gate, .init = set_up, .fini = tear_down, .timeout = 300);

static void drain(const char *key)
{
    sf_gate_see(gate, key, &(struct sf_gate_news){marks("a,,a"), marks("a,b,b")}, 0);
}

static void arrive(const char *key)
{
    sf_gate_see(gate, key, &(struct sf_gate_news){NULL, marks("a,,a"), .moved = true}, 0);
}

/* Ends the key's move, and returns when the next has begun. */
static int64_t fail(const char *key, struct sf_move_outcome outcome, int64_t now_ms)
{
    sf_gate_moved(gate, key, &outcome, "no", now_ms);
    int64_t wake_ms = sf_gate_advance(gate, now_ms);
    if (sf_gate_move_of(gate, key))
        return now_ms;
    sf_gate_advance(gate, wake_ms);
    return wake_ms;
}

Test(gate, closes_as_its_turn_comes_and_tenants_take_turns)
{
    drain("y0");
    for (int i = 0; i < 100; i++)
        drain(textf("x%d", i));
    sf_gate_advance(gate, 0);
    cr_assert_str_eq(moves, "x0 y0 x1 x2 x3 x4 x5 x6 ");
    cr_assert(!sf_gate_is_open(gate, "x6") && sf_gate_is_open(gate, "x7"));
    cr_assert(order.exclusive && order.cache_has_children);
}

Test(gate, of_an_object_at_work_closes_without_taking_a_slot)
{
    busy = "x";
    for (int i = 0; i < 20; i++)
        drain(textf("x%d", i));
    drain("y0");
    sf_gate_advance(gate, 0);
    cr_assert_str_eq(moves, "y0 ");
    cr_assert(!sf_gate_is_open(gate, "x15") && sf_gate_is_open(gate, "x16"));
    busy = "x1";
    sf_gate_advance(gate, 0);
    cr_assert_str_eq(moves, "y0 x0 x2 x3 x4 x5 x6 x7 ");
}

static void move_for_load(const char *key)
{
    sf_gate_see(gate, key, &(struct sf_gate_news){marks("a,,a"), marks("a,b,b,b")}, 0);
    sf_gate_advance(gate, 0);
}

Test(gate, closes_for_a_load_move_of_an_idle_object)
{
    move_for_load("x0");
    cr_assert(*moves && !order.declines && !sf_gate_is_open(gate, "x0"));
}

Test(gate, stays_open_while_it_declines_the_load_move_of_an_object_at_work)
{
    busy = "x";
    move_for_load("x0");
    busy = "";
    int64_t now_ms = 0;
    for (int i = 0; i < 20; i++) {
        cr_assert(order.declines && !order.gives_up && sf_gate_is_open(gate, "x0"));
        now_ms =
            fail("x0", (struct sf_move_outcome){SF_MOVE_FAILED, .may_land_later = true}, now_ms);
    }
    sf_gate_see(gate, "x0", &(struct sf_gate_news){marks("a,b,b,b"), marks("a,,a,a")}, now_ms);
    sf_gate_advance(gate, now_ms);
    cr_assert(sf_gate_is_open(gate, "x0") && !sf_gate_has_handoffs(gate) && reads == 0);
}

Test(gate, declines_no_load_move_that_another_leader_may_have_begun)
{
    busy = "x";
    move_for_load("x0");
    sf_gate_follow_term(gate, SF_TERM_ABORTING);
    sf_gate_follow_term(gate, SF_TERM_LEADING);
    cr_assert_not(sf_gate_is_open(gate, "x0"));
    busy = "";
    sf_gate_advance(gate, 0);
    cr_assert_not(order.declines);
}

Test(gate, stays_closed_on_a_drain_label_that_another_leader_may_have_acted_on)
{
    drain("x0");
    sf_gate_advance(gate, 0);
    drain("x1");
    sf_gate_follow_term(gate, SF_TERM_ABORTING);
    cr_assert_eq(called_off, 1);
    sf_gate_follow_term(gate, SF_TERM_LEADING);
    cr_assert_not(sf_gate_is_open(gate, "x1"));
    sf_gate_advance(gate, 0);
    cr_assert(!order.exclusive && !order.cache_has_children && !order.is_quiet);
}

Test(gate, stays_open_while_a_write_in_doubt_holds_the_move_back)
{
    sf_gate_doubt(gate, "x0", 100);
    drain("x0");
    cr_assert_eq(sf_gate_advance(gate, 200), 100 + LEASE_MS);
    cr_assert(!*moves && sf_gate_is_open(gate, "x0"));
    sf_gate_advance(gate, 100 + LEASE_MS);
    cr_assert_str_eq(moves, "x0 ");
    cr_assert_not(order.cache_has_children, "that write may have made one");
}

Test(gate, gives_up_soon_on_refusals_and_then_tries_both_ways)
{
    drain("x0");
    sf_gate_advance(gate, 0);
    int64_t now_ms = 0;
    while (!order.gives_up)
        now_ms = fail("x0", (struct sf_move_outcome){SF_MOVE_REFUSED}, now_ms);
    cr_assert(now_ms < 2000 && order.exclusive);
    fail("x0", (struct sf_move_outcome){SF_MOVE_REFUSED}, now_ms);
    cr_assert_not(order.gives_up);
}

Test(gate, gives_up_on_other_failures_after_two_leases_but_not_on_a_slow_child)
{
    drain("x0");
    sf_gate_advance(gate, 0);
    int64_t start_ms = 0;
    while (start_ms < 10 * LEASE_MS && !order.gives_up)
        start_ms = fail("x0", (struct sf_move_outcome){SF_MOVE_BLOCKED}, start_ms);
    int64_t now_ms = start_ms;
    while (!order.gives_up)
        now_ms =
            fail("x0", (struct sf_move_outcome){SF_MOVE_FAILED, .may_land_later = true}, now_ms);
    cr_assert(now_ms >= start_ms + 2 * LEASE_MS && now_ms < start_ms + 3 * LEASE_MS);
    cr_assert(!order.exclusive && !order.is_quiet);
}

Test(gate, needs_no_read_for_an_object_that_was_created_here)
{
    sf_gate_see(gate, "x0", &(struct sf_gate_news){NULL, marks("a,,a")}, 0);
    sf_gate_advance(gate, 0);
    cr_assert(sf_gate_is_open(gate, "x0") && reads == 0);
}

Test(gate, opens_on_a_read_that_began_after_the_arrival_and_a_stream_shares_them)
{
    arrive("x0");
    sf_gate_advance(gate, 0);
    arrive("x1");
    sf_gate_has_read(gate);
    int64_t next_ms = sf_gate_advance(gate, 10);
    cr_assert(sf_gate_is_open(gate, "x0") && !sf_gate_is_open(gate, "x1") && reads == 1);
    arrive("x2");
    sf_gate_advance(gate, next_ms);
    sf_gate_has_read(gate);
    cr_assert(sf_gate_is_open(gate, "x1") && sf_gate_is_open(gate, "x2") && reads == 2);
}

Test(gate, of_every_object_awaits_a_read_if_one_arrived_while_the_winner_confirmed)
{
    sf_gate_follow_term(gate, SF_TERM_CONFIRMING);
    arrive("x0");
    sf_gate_follow_term(gate, SF_TERM_LEADING);
    sf_gate_advance(gate, 0);
    cr_assert_not(sf_gate_is_open(gate, "y0"));
    sf_gate_has_read(gate);
    cr_assert(sf_gate_is_open(gate, "y0"));
}

Test(gate, of_a_kept_key_opens_after_its_release_and_a_read_of_every_cache)
{
    sf_gate_set_kept(gate, (const char *const[]){"x0", "x1"}, 2);
    drain("x1");
    sf_gate_set_kept(gate, (const char *const[]){"x1"}, 1);
    sf_gate_advance(gate, 0);
    cr_assert(!sf_gate_is_open(gate, "x0") && sf_gate_is_open(gate, "y0") && read_all && !*moves);
    sf_gate_has_read(gate);
    cr_assert(sf_gate_is_open(gate, "x0"));
}
