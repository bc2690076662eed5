#include "workspace/state/phases.h"

#include "base/duration.h"
#include "base/text.h"

static bool is(const struct sf_run_record *record, const char *id)
{
    return record->id && sf_same(record->id, id);
}

static void forget_deaths(struct sf_manifest *manifest)
{
    manifest->deaths = 0;
    manifest->last_death = (struct sf_run_record){0};
}

static void count_death(struct sf_manifest *manifest, const struct sf_opening *opening)
{
    if (manifest->attempt.id && !sf_same(manifest->attempt.process, opening->process)) {
        manifest->deaths = sf_min(manifest->deaths, SF_MAX_DEATHS - 1) + 1;
        manifest->last_death = manifest->attempt;
    }
    manifest->attempt = (struct sf_run_record){0};
    if (manifest->deaths == 0)
        return;
    bool is_resumed = is(&manifest->last_death, opening->resume);
    /* Resuming a hold is no pardon: the same module may kill the next shard too. */
    if (manifest->last_death.generation != opening->generation ||
        (is_resumed && manifest->deaths >= SF_MAX_DEATHS))
        forget_deaths(manifest);
}

static bool may_have_created(const struct sf_run_record *run)
{
    if (run->creating.count == SF_UNKNOWN_COUNT)
        return !sf_same(run->operation, "destroy");
    return run->creating.count > 0;
}

static void give_up_run(struct sf_manifest *manifest, const struct sf_opening *opening)
{
    manifest->cut_off = manifest->run;
    manifest->cut_off.generation = opening->generation;
    manifest->cut_off.resumed = is(&manifest->run, opening->resume);
    manifest->run = (struct sf_run_record){0};
}

enum sf_phase sf_phases_open(struct sf_manifest *manifest, const struct sf_opening *opening)
{
    count_death(manifest, opening);
    struct sf_run_record *run = &manifest->run;
    /* This is how the first release stopped an apply whose state was too large to store. */
    if (!run->id && manifest->cut_off.too_large_at == opening->generation) {
        *run = manifest->cut_off;
        run->too_large_at = 0;
        manifest->cut_off = (struct sf_run_record){0};
    }
    bool is_set_aside = manifest->deaths >= SF_MAX_DEATHS;
    if (run->id && !is(run, opening->resume)) {
        /* Here a newer state is known to exist, so nothing but a person opts out. */
        if (run->aside)
            return is_set_aside ? SF_PHASE_SET_ASIDE : SF_PHASE_RECOVERING;
        if (may_have_created(run) && !opening->continue_after_cut_off)
            return is_set_aside ? SF_PHASE_SET_ASIDE : SF_PHASE_HELD;
    }
    if (run->id)
        give_up_run(manifest, opening);
    return is_set_aside ? SF_PHASE_SET_ASIDE : SF_PHASE_IDLE;
}

void sf_phases_begin_attempt(struct sf_manifest *manifest, const struct sf_run_record *run)
{
    manifest->attempt = *run;
    manifest->attempt.creating = (struct sf_creations){0};
}

void sf_phases_begin_change(struct sf_manifest *manifest, const struct sf_run_record *run)
{
    sf_phases_begin_attempt(manifest, run);
    manifest->run = *run;
    manifest->applied = true;
    manifest->binding.is_behind = true;
}

void sf_phases_recovered(struct sf_manifest *manifest)
{
    manifest->run = (struct sf_run_record){0};
}

/* Withdraws the notice of a run that was cut off, once the spec has changed. */
static void note_success(struct sf_manifest *manifest, int64_t generation)
{
    if (manifest->cut_off.generation != generation)
        manifest->cut_off = (struct sf_run_record){0};
}

/* A state may replace only the one that its run began from, or an earlier one of the same run. It
 * never does so under another run, whose own state would then have nowhere to go. */
static enum sf_delivery choose_delivery(const struct sf_manifest *manifest,
                                        const struct sf_run_report *report, const char *stored)
{
    if (!report->state_sha256)
        return SF_DELIVER_MANIFEST;
    if (report->ending == SF_ENDING_REFUSED)
        return SF_DELIVER_ASIDE;
    if (sf_same(report->state_sha256, stored) || sf_same(report->state_sha256, report->base_sha256))
        return SF_DELIVER_MANIFEST;
    bool is_own =
        sf_same(manifest->saved_by, report->id) && sf_same(manifest->saved_sha256, stored);
    bool is_overtaken = manifest->run.id && !is(&manifest->run, report->id);
    if ((is_own || sf_same(report->base_sha256, stored)) && !is_overtaken)
        return SF_DELIVER_STATE;
    return report->ending == SF_ENDING_NOT_YET ? SF_DELIVER_MANIFEST : SF_DELIVER_ASIDE;
}

static void note_state(struct sf_manifest *manifest, const struct sf_run_report *report)
{
    if (report->lineage) {
        manifest->binding.lineage = report->lineage;
        manifest->binding.serial = report->serial;
        manifest->binding.resources = report->resources;
    }
    manifest->binding.is_behind = report->ending != SF_ENDING_FINAL;
}

static void note_ending(struct sf_run_record *record, const struct sf_run_report *report,
                        const char *aside_id)
{
    for (size_t i = 0; i < report->made.listed; i++)
        sf_creations_identify(&record->creating, &report->made.items[i]);
    record->cause = report->cause;
    if (aside_id)
        record->aside = aside_id;
    else if (report->ending == SF_ENDING_FINAL)
        *record = (struct sf_run_record){0};
}

enum sf_delivery sf_phases_receive(struct sf_manifest *manifest, const struct sf_run_report *report,
                                   const char *stored_sha256, const char *aside_id)
{
    enum sf_delivery delivery = choose_delivery(manifest, report, stored_sha256);
    bool is_current = is(&manifest->run, report->id);
    bool has_lost_race = delivery == SF_DELIVER_ASIDE && report->ending != SF_ENDING_REFUSED;
    if (delivery == SF_DELIVER_STATE) {
        manifest->saved_by = report->id;
        manifest->saved_sha256 = report->state_sha256;
        note_state(manifest, report);
    } else if (is_current && report->was_read && !has_lost_race) {
        note_state(manifest, report);
    }
    if (is_current || is(&manifest->cut_off, report->id))
        note_ending(is_current ? &manifest->run : &manifest->cut_off, report,
                    delivery == SF_DELIVER_ASIDE ? aside_id : NULL);

    /* Whoever reports an ending has outlived the tool, however it looked to others. */
    bool has_survived = report->ending != SF_ENDING_NOT_YET && report->ending != SF_ENDING_ORPHANED;
    if (has_survived &&
        (is(&manifest->attempt, report->id) || is(&manifest->last_death, report->id)))
        forget_deaths(manifest);
    if (has_survived && is(&manifest->attempt, report->id))
        manifest->attempt = (struct sf_run_record){0};
    if (report->succeeded_at && delivery != SF_DELIVER_ASIDE)
        note_success(manifest, report->succeeded_at);
    if (report->succeeded_at && is_current)
        manifest->last_applied = report->id;
    return delivery;
}
