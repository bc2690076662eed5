#include "shard/wrap/clearance.h"

#include "base/alloc.h"
#include "shard/wrap/controller_lease.h"
#include "shard/wrap/roll_call.h"

struct sf_clearance {
    struct sf_clearance_options options;
    char *identity;
    struct sf_controller_lease **leases;
    size_t lease_count;
    struct sf_roll_call *roll_call; /* made once nobody else can be creating children */
};

bool sf_clearance_in_term(const struct sf_clearance *clearance)
{
    for (size_t i = 0; i < clearance->lease_count; i++) {
        if (!sf_controller_lease_in_term(clearance->leases[i]))
            return false;
    }
    return true;
}

bool sf_clearance_has_lapsed(const struct sf_clearance *clearance)
{
    for (size_t i = 0; i < clearance->lease_count; i++) {
        if (sf_controller_lease_has_lapsed(clearance->leases[i]))
            return true;
    }
    return false;
}

int64_t sf_clearance_expiry_ms(const struct sf_clearance *clearance)
{
    int64_t expiry_ms = SF_NEVER;
    for (size_t i = 0; i < clearance->lease_count; i++)
        expiry_ms = sf_min(expiry_ms, sf_controller_lease_expiry_ms(clearance->leases[i]));
    return expiry_ms;
}

const char *sf_clearance_why_not(const struct sf_clearance *clearance, bool *has_rival)
{
    *has_rival = false;
    for (size_t i = 0; i < clearance->lease_count; i++) {
        const char *why = sf_controller_lease_why_unready(clearance->leases[i], has_rival);
        if (why)
            return why;
    }
    const struct sf_view *view = clearance->options.territory.view;
    if (!view)
        return NULL;
    if (sf_view_ring(view)->refused)
        return "its ring is refused";
    return clearance->roll_call ? sf_roll_call_why_unfinished(clearance->roll_call)
                                : "it has handoffs to finish first";
}

void sf_clearance_seek(struct sf_clearance *clearance, bool leading, bool has_handoffs)
{
    const struct sf_clearance_options *options = &clearance->options;
    const struct sf_view *view = options->territory.view;
    for (size_t i = 0; i < clearance->lease_count; i++)
        sf_controller_lease_want(clearance->leases[i], leading);
    if (!leading || !view || sf_view_ring(view)->refused || !sf_clearance_in_term(clearance)) {
        sf_roll_call_free(clearance->roll_call);
        clearance->roll_call = NULL;
    } else if (!clearance->roll_call && !has_handoffs) {
        clearance->roll_call = sf_roll_call_start(&(struct sf_roll_call_options){
            options->kube, view, options->holdings, options->territory.self->name,
            options->settings->replica.namespaces, options->changed, options->user});
    }
}

void sf_clearance_command_ended(struct sf_clearance *clearance)
{
    for (size_t i = 0; i < clearance->lease_count; i++)
        sf_controller_lease_vacate(clearance->leases[i]);
}

struct sf_clearance *sf_clearance_new(const struct sf_clearance_options *options)
{
    const struct sf_wrap_settings *settings = options->settings;
    const char *ring = settings->replica.ring;
    struct sf_clearance *clearance = SF_NEW(struct sf_clearance);
    clearance->options = *options;
    clearance->identity = sf_format("shardfleet-wrap%s%s", ring ? "_" : "", ring ? ring : "");
    for (size_t i = 0; i < settings->lease_names.count; i++) {
        struct sf_controller_lease_options lease = {
            .kube = options->kube,
            .name = settings->leases[i],
            .identity = clearance->identity,
            .timing = settings->replica.runtime.lease_timing,
            .changed = options->changed,
            .failed = options->failed,
            .user = options->user,
        };
        SF_PUSH(clearance->leases, clearance->lease_count, sf_controller_lease_new(&lease));
    }
    return clearance;
}

void sf_clearance_free(struct sf_clearance *clearance)
{
    sf_roll_call_free(clearance->roll_call);
    for (size_t i = 0; i < clearance->lease_count; i++)
        sf_controller_lease_free(clearance->leases[i]);
    free((void *)clearance->leases);
    free(clearance->identity);
    free(clearance);
}
