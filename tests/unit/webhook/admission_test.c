#include "webhook/admission.h"

#include "base/alloc.h"
#include "base/text.h"
#include "fixture.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

TestSuite(admission, .fini = test_finish, .timeout = 60);

/* Marks are written "shard,drain,assigned", and ",load" follows if there is that mark. */
struct row {
    const char *before; /* NULL: a create */
    const char *asked;
    const char *stored;
    enum sf_admission_warning warning;
    const char *owner;
};

static struct sf_marks marks(const char *text)
{
    char *rest = textf("%s", text ? text : ",,");
    const char *shard = strsep(&rest, ",");
    const char *drain = strsep(&rest, ",");
    struct sf_marks made = sf_marks_make(shard, drain, strsep(&rest, ","));
    snprintf(made.load, sizeof made.load, "%s", rest ? rest : "");
    return made;
}

static const struct sf_subject shared = {"g.io", "widgets", "ns", "w", "ns", true};
static const struct sf_subject of_acme = {"g.io", "widgets", "acme", "w", "acme", true};
static const struct sf_subject nameless = {"g.io", "widgets", "ns", "", "ns", true};

static void check(const struct sf_roster *roster, struct sf_admission_request write,
                  const struct row *row)
{
    for (; row->asked; row++) {
        struct sf_marks owner = marks(row->owner);
        write.create = !row->before;
        write.before = marks(row->before);
        write.asked = marks(row->asked);
        write.owner = row->owner && sf_admission_needs_owner(roster->ring, &write) ? &owner : NULL;
        struct sf_admission got = sf_admit(roster, &write);
        const char *stored =
            textf("%s,%s,%s%s%s", got.marks.shard, got.marks.drain, got.marks.assigned,
                  got.marks.load[0] ? "," : "", got.marks.load);
        const char *request = textf("%s -> %s", row->before ? row->before : "new", row->asked);
        cr_expect(sf_same(stored, row->stored), "%s gave %s, not %s", request, stored, row->stored);
        cr_expect_eq(got.warning, row->warning, "%s has the wrong warning", request);
    }
}

#define ROWS(...) ((const struct row[]){__VA_ARGS__, {0}})

static void check_ring(const char *spec, const struct sf_subject *subject, const struct row *rows)
{
    struct sf_roster roster = roster_with(spec);
    check(&roster, (struct sf_admission_request){.subject = subject}, rows);
}

Test(admission, places_a_new_object_and_a_restored_copy)
{
    check_ring("", &shared,
               ROWS({NULL, ",,", "a,,a"}, {NULL, "b,,b", "a,,a"}, {NULL, "b,c,b", "a,,a"},
                    {NULL, "b,c,c", "a,,a"}, {NULL, ",c,-", "a,,a"}));
}

Test(admission, keeps_the_load_mark_from_manifests_and_drops_it_from_copies_and_pins)
{
    check_ring("", &shared,
               ROWS({"b,,b,b", ",,", "b,,b,b"}, {"b,,b,b", "b,,b", "b,,b,b"},
                    {"b,,b,b", "a,,a,a", "b,,b,b"}, {"a,b,b,b", ",,", "a,b,b,b", SF_WARN_HANDOFF},
                    {"a,,a", "a,,a,a", "a,,a"}, {NULL, "b,,b,b", "a,,a"}, {NULL, ",,,a", "a,,a"},
                    {"b,,b,b", "a,,b,b", "b,a,-"}, {"b,,b,b", "b,,-,b", "b,,-"},
                    {"b,,b,b", ",,b,b", "b,,b"}));
}

Test(admission, keeps_a_pin_even_to_a_shard_that_is_down)
{
    check_ring("", &shared,
               ROWS({NULL, "b,,", "b,,-"}, {NULL, "b,,a", "b,,-"}, {NULL, "b,c,-", "b,,-"},
                    {NULL, "gone,,", "gone,,-"}, {",,", "b,,", "b,,-"}));
}

Test(admission, leaves_what_it_cannot_place_to_the_rebalancer)
{
    const struct row *unplaced =
        ROWS({NULL, ",,", ",,"}, {NULL, "b,,b", ",,"}, {NULL, "b,,", "b,,-"});
    check_ring("", &nameless, unplaced);
    check_ring("", NULL, unplaced);
    struct sf_roster nobody_live = roster_with("");
    nobody_live.count = 0;
    check(&nobody_live, (struct sf_admission_request){.subject = &shared}, unplaced);
    check_ring("", &shared, ROWS({",,", "b,,b", ",,"}));
}

Test(admission, undoes_a_stale_copy)
{
    check_ring("", &shared,
               ROWS({"a,,a", ",,", "a,,a"}, {"b,,-", ",,", "b,,-"}, {"a,,a", "b,,b", "a,,a"},
                    {"b,,-", "a,,a", "b,,-"}, {"a,,a", "a,b,b", "a,,a"},
                    {"a,,a", "b,a,a", "a,,a"}));
}

Test(admission, unpins_when_the_label_alone_is_dropped)
{
    check_ring("", &shared,
               ROWS({"b,,-", ",,-", "b,,b"}, {"b,,", ",,", "b,,b"}, {"a,,a", ",,a", "a,,a"}));
}

Test(admission, turns_a_new_label_into_a_handoff)
{
    check_ring("", &shared,
               ROWS({"a,,a", "b,,a", "a,b,-"}, {"a,,a", "b,,", "a,b,-"}, {"b,,-", "a,,-", "b,a,-"},
                    {"a,,a", "a,b,a", "a,b,-"}));
}

Test(admission, lets_the_annotation_alone_pin_and_unpin_in_place)
{
    check_ring("", &shared,
               ROWS({"a,,a", "a,,-", "a,,-"}, {"a,,a", "a,,", "a,,"}, {"b,,-", "b,,b", "b,,b"}));
}

Test(admission, restores_everything_during_a_handoff)
{
    check_ring("", &shared,
               ROWS({"a,b,b", ",,", "a,b,b", SF_WARN_HANDOFF},
                    {"a,b,b", ",,b", "a,b,b", SF_WARN_HANDOFF},
                    {"a,b,b", "b,,b", "a,b,b", SF_WARN_HANDOFF},
                    {"a,b,b", "a,c,b", "a,b,b", SF_WARN_HANDOFF},
                    {"a,b,-", "a,b,b", "a,b,-", SF_WARN_HANDOFF}, {"a,b,b", "a,b,b", "a,b,b"}));
}

Test(admission, puts_dedication_before_a_pin)
{
    check_ring("", &of_acme,
               ROWS({NULL, ",,", "acme-0,,acme-0"},
                    {NULL, "a,,", "acme-0,,acme-0", SF_WARN_DEDICATION},
                    {NULL, "acme-0,,", "acme-0,,-"},
                    {"acme-0,,acme-0", "a,,acme-0", "acme-0,,acme-0", SF_WARN_DEDICATION}));
    check_ring("", &shared,
               ROWS({NULL, "acme-0,,", "a,,a", SF_WARN_DEDICATION},
                    {"a,,a", "acme-0,,a", "a,,a", SF_WARN_DEDICATION}));
    check_ring("", &nameless, ROWS({NULL, "acme-0,,", ",,", SF_WARN_DEDICATION}));
}

Test(admission, never_hashes_an_object_with_an_owner_in_the_ring)
{
    struct sf_roster roster = roster_with("");
    check(&roster, (struct sf_admission_request){.relation = SF_OWNED},
          ROWS({NULL, ",,", "b,,b", .owner = "b,,-"}, {NULL, "a,,a", "b,,b", .owner = "b,,b"},
               {NULL, ",,", "c,,c", .owner = "b,c,c"}, {NULL, "b,,", "b,,b"}, {NULL, ",,", ",,"},
               {NULL, ",,", ",,", .owner = ",,"}, {"b,,b", "a,,b", "b,,b", SF_WARN_OWNED}));
}

Test(admission, keeps_a_wrapped_commands_new_child_beside_its_owner)
{
    struct sf_roster roster = roster_with("");
    roster.shards = &(struct sf_shard){.name = "b", .wrapped = true};
    roster.count = 1;
    check(&roster, (struct sf_admission_request){.relation = SF_OWNED},
          ROWS({NULL, "b,,c", "b,,b", .owner = "b,c,c"}, {NULL, ",,", "b,b,b", .owner = "b,b,b"}));
}

Test(admission, labels_the_children_of_foreign_controllers)
{
    struct sf_roster roster = roster_with(",'protocol':'ControllerRing'");
    check(&roster, (struct sf_admission_request){.relation = SF_CHILD},
          ROWS({NULL, ",,", "b,,", .owner = "b,,-"}, {NULL, "b,c,c", "c,,", .owner = "b,c,c"},
               {"b,,", ",,", "b,,", .owner = "b,,b"}, {"b,,", ",,", "b,,"}, {NULL, ",,", ",,"}));
}

Test(admission, completes_the_acknowledgement_of_a_controller_ring_shard)
{
    check_ring(",'protocol':'ControllerRing'", &shared,
               ROWS({"a,b,b", ",,b", "b,,b"}, {"a,b,-", ",,-", "b,,-"},
                    {"a,b,b", ",,", "a,b,b", SF_WARN_HANDOFF}, {"a,,a", "b,,a", "a,b,-"}));
}

Test(admission, passes_a_new_label_through_under_leader_election)
{
    check_ring(",'protocol':'LeaderElection'", &shared,
               ROWS({"a,,a", "b,,a", "b,,-"}, {"a,,a", "b,,b", "a,,a"}, {"a,,a", ",,", "a,,a"},
                    {"a,b,b", "c,b,b", "a,b,b", SF_WARN_HANDOFF}));
}

static struct sf_marks nth_marks(size_t n)
{
    static const char *const values[] = {"", "a", "b", "acme-0", "-"};
    return sf_marks_make(values[n % 4], values[n / 4 % 4], values[n / 16]);
}

Test(admission, no_update_changes_a_shard_or_a_handoff_under_way)
{
    struct sf_roster roster = roster_with("");
    const size_t all = 4 * 4 * 5;
    for (size_t i = 0; i < all * all; i++) {
        struct sf_admission_request write = {
            .before = nth_marks(i / all), .asked = nth_marks(i % all), .subject = &shared};
        if (!write.before.shard[0])
            continue;
        struct sf_marks stored = sf_admit(&roster, &write).marks;
        bool safe = write.before.drain[0] ? sf_marks_equal(&stored, &write.before)
                                          : sf_same(stored.shard, write.before.shard) &&
                                                !sf_same(stored.drain, "acme-0") &&
                                                !sf_same(stored.drain, stored.shard);
        if (!safe)
            cr_assert_fail("combination %zu", i);
    }
}
