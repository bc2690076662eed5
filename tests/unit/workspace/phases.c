/* The phase machine, first case by case and then under seeded faults. */
#include "workspace/state/phases.h"

#include "base/json.h"
#include "base/text.h"
#include "scope.h"

#include <stdlib.h>

TestSuite(phases, .fini = test_finish);

static struct sf_manifest manifest;

static enum sf_phase open_as(const char *process, const char *resume)
{
    return sf_phases_open(&manifest, &(struct sf_opening){process, 1, resume});
}

static struct sf_run_record run(const char *id, const char *process, int creates)
{
    return (struct sf_run_record){id, "apply", .process = process, .generation = 1,
                                  .creating.count = creates};
}

Test(phases, only_a_run_that_was_creating_holds)
{
    struct sf_run_record updates = run("one", "a", 0), creates = run("two", "b", 1);
    sf_phases_begin_change(&manifest, &updates);
    cr_assert_eq(open_as("b", NULL), SF_PHASE_IDLE);
    sf_phases_begin_change(&manifest, &creates);
    cr_assert_eq(open_as("c", "one"), SF_PHASE_HELD);
    cr_assert_eq(open_as("c", "two"), SF_PHASE_IDLE);
    cr_assert(manifest.cut_off.resumed);
}

Test(phases, what_the_first_release_left_unfinished_holds_and_can_be_resumed)
{
    const char *const *manifests =
        ARGV("{'run': {'operation': 'apply', 'startedAt': 'then'}, 'later': 1}",
             "{'cutOff': {'operation': 'apply', 'tooLargeAt': 1}, 'later': 1}");
    for (; *manifests; manifests++) {
        struct sf_arena *arena = test_arena();
        sf_doc *stored = sf_json_doc(arena);
        sf_set_value(stored, "", parsed(text_replace(*manifests, "'", "\"")));
        sf_manifest_read(arena, sf_doc_value(stored), &manifest);
        cr_assert_eq(open_as("a", NULL), SF_PHASE_HELD);
        const char *id = manifest.run.id;
        sf_manifest_write(&manifest, stored);
        cr_assert(sf_is_set(sf_at(sf_doc_value(stored), "/later")));
        sf_manifest_read(arena, sf_doc_value(stored), &manifest);
        cr_assert_eq(open_as("a", NULL), SF_PHASE_HELD);
        cr_assert_eq(open_as("a", id), SF_PHASE_IDLE);
        cr_assert_eq(open_as("a", NULL), SF_PHASE_IDLE);
    }
}

Test(phases, three_deaths_set_aside_but_a_shard_that_was_only_cut_off_clears_its_own)
{
    for (const char *const *id = ARGV("one", "two", "three"); *id; id++) {
        cr_assert_eq(open_as(*id, NULL), SF_PHASE_IDLE);
        struct sf_run_record attempt = run(*id, *id, 0);
        sf_phases_begin_attempt(&manifest, &attempt);
    }
    cr_assert_eq(open_as("four", NULL), SF_PHASE_SET_ASIDE);
    struct sf_manifest set_aside = manifest;
    cr_assert_eq(open_as("five", "three"), SF_PHASE_IDLE);

    manifest = set_aside;
    sf_phases_receive(&manifest, &(struct sf_run_report){"three", SF_ENDING_ORPHANED}, NULL, NULL);
    cr_assert_eq(open_as("five", NULL), SF_PHASE_SET_ASIDE);
    sf_phases_receive(&manifest, &(struct sf_run_report){"three", SF_ENDING_FINAL}, NULL, NULL);
    cr_assert_eq(open_as("five", NULL), SF_PHASE_IDLE);
}

/* ---- Seeded faults. A state is the set of resources that it knows, and a serial. ---- */

enum {
    RESOURCES = 12,
    MAX_RUNS = 400,
    STEPS = 400,
};

struct state {
    unsigned known;
    int serial;
};

struct trial {
    struct sf_run_report report;
    struct state in_memory, on_disk;
    unsigned planned;
    bool is_lost; /* with its disk */
};

struct world {
    unsigned seed;
    bool continues, has_deaths;
    struct sf_arena arena;
    struct sf_manifest manifest;
    struct state stored;
    unsigned wanted, existing;
    struct trial trials[MAX_RUNS], *running;
    int trial_count;
    const char *resume;
    bool has_made_twice;
};

static bool one_in(struct world *world, int odds)
{
    return rand_r(&world->seed) % odds == 0;
}

static const char *digest(struct world *world, struct state state)
{
    return state.serial ? sf_arena_format(&world->arena, "%x/%d", state.known, state.serial) : NULL;
}

/* What is stored is JSON, so each write also tests that nothing is lost on the way. */
static void store(struct world *world, const struct sf_manifest *edited)
{
    sf_doc *doc = sf_doc_new();
    sf_manifest_write(edited, doc);
    sf_manifest_read(&world->arena, sf_doc_value(doc), &world->manifest);
    sf_doc_free(doc);
}

static enum sf_phase try_to_start(struct world *world)
{
    struct sf_manifest edited = world->manifest;
    enum sf_phase phase =
        sf_phases_open(&edited, &(struct sf_opening){"p", 1, world->resume, world->continues});
    struct sf_run_record record =
        run(sf_arena_format(&world->arena, "r%d", world->trial_count), "p", 0);
    unsigned planned = world->wanted & ~world->stored.known;
    bool starts = phase == SF_PHASE_IDLE && world->trial_count < MAX_RUNS;
    if (starts) {
        record.creating.count = __builtin_popcount(planned);
        sf_phases_begin_change(&edited, &record);
        world->running = &world->trials[world->trial_count++];
        *world->running = (struct trial){{record.id, .base_sha256 = digest(world, world->stored)},
                                         world->stored,
                                         world->stored,
                                         planned};
    }
    store(world, &edited);
    return phase;
}

static void end_tool(struct world *world, enum sf_ending ending)
{
    struct trial *trial = world->running;
    if (ending == SF_ENDING_FINAL)
        trial->on_disk = (struct state){trial->in_memory.known, ++trial->in_memory.serial};
    trial->report.ending = ending;
    world->running = NULL;
}

static void make_one(struct world *world)
{
    struct trial *trial = world->running;
    unsigned next = trial->planned & -trial->planned;
    if (!next) {
        end_tool(world, SF_ENDING_FINAL);
        return;
    }
    world->has_made_twice |= (world->existing & next) != 0;
    world->existing |= next;
    trial->planned &= ~next;
    trial->in_memory.known |= next;
    if (one_in(world, 3))
        trial->on_disk = (struct state){trial->in_memory.known, ++trial->in_memory.serial};
}

static void deliver(struct world *world, struct trial *trial)
{
    struct sf_manifest edited = world->manifest;
    trial->report.state_sha256 = digest(world, trial->on_disk);
    if (sf_phases_receive(&edited, &trial->report, digest(world, world->stored), "aside") ==
        SF_DELIVER_STATE) {
        cr_assert_eq(world->stored.known & ~trial->on_disk.known, 0, "a state was overwritten");
        world->stored = trial->on_disk;
    }
    store(world, &edited);
}

/* A person imports what exists, as the message asks. */
static void repair(struct world *world)
{
    if (world->stored.known != world->existing)
        world->stored = (struct state){world->existing, world->stored.serial + 1000};
    world->resume = world->manifest.run.id;
}

static void step(struct world *world)
{
    struct trial *any = world->trial_count
                            ? &world->trials[world->trial_count - 1 -
                                             rand_r(&world->seed) %
                                                 (world->trial_count < 4 ? world->trial_count : 4)]
                            : NULL;
    if (one_in(world, 12))
        world->wanted |= 1U << (unsigned)(rand_r(&world->seed) % RESOURCES);
    else if (any && !any->is_lost && one_in(world, 4))
        deliver(world, any); /* late, or again after a reply was lost */
    else if (any && any != world->running && world->has_deaths && one_in(world, 30))
        any->is_lost = true;
    else if (world->running && one_in(world, 5))
        end_tool(world, world->has_deaths ? SF_ENDING_FINAL + rand_r(&world->seed) % 2 *
                                                                  (2 + rand_r(&world->seed) % 2)
                                          : SF_ENDING_FINAL);
    else if (world->running)
        make_one(world);
    else if (try_to_start(world) != SF_PHASE_IDLE && world->has_deaths && one_in(world, 5))
        repair(world);
}

/* Without deaths nobody repairs anything, so the late saves alone must end every hold. */
static bool makes_twice(unsigned seed, bool has_deaths, bool continues)
{
    struct world *world = calloc(1, sizeof *world);
    *world = (struct world){seed, continues, has_deaths};
    for (int i = 0; i < STEPS && !world->has_made_twice; i++)
        step(world);
    if (!has_deaths) {
        while (world->running)
            make_one(world);
        for (int i = 0; i < world->trial_count; i++)
            deliver(world, &world->trials[i]);
        cr_assert_eq(world->stored.known, world->existing, "seed %u", seed);
        cr_assert_eq(try_to_start(world), SF_PHASE_IDLE, "seed %u", seed);
    }
    bool result = world->has_made_twice;
    sf_arena_clear(&world->arena);
    free(world);
    return result;
}

Test(phases, make_nothing_twice_under_seeded_faults)
{
    const char *wanted = getenv("SIM_SEEDS");
    for (unsigned seed = 0; seed < (wanted ? strtoul(wanted, NULL, 10) : 200); seed++)
        cr_assert_not(makes_twice(seed, seed % 4 != 0, false), "seed %u", seed);
}

Test(phases, the_seeded_faults_do_make_things_twice_without_the_hold)
{
    int twice = 0;
    for (unsigned seed = 0; seed < 20; seed++)
        twice += makes_twice(seed, true, true);
    cr_assert_gt(twice, 10);
}
