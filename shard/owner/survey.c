/* A survey takes no members once it has begun, and the next for that namespace waits for it. So the
 * slower the lists, the more moves each one serves. */
#include "shard/owner/survey.h"

#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"

#include <stdio.h>

enum {
    MAX_RUNNING = 4
};

struct sf_survey {
    struct sf_surveys *surveys;
    const struct sf_resource *main;
    char *namespace_name;
    struct sf_survey_member *members; /* by uid */
    size_t lists_begun;
    const struct sf_resource *listing;
    struct sf_kube_call *call;
    struct sf_survey *prev, *next;
};

struct sf_surveys {
    struct sf_surveys_options options;
    struct sf_survey *all;
    struct sf_timer pump;
};

void sf_survey_leave(struct sf_survey_member *member)
{
    if (member->survey)
        HASH_DEL(member->survey->members, member);
    member->survey = NULL;
}

static void end(struct sf_surveys *surveys, struct sf_survey *survey, sf_status status,
                const char *message)
{
    /* Not HASH_ITER, as one member's callback may take another out. */
    while (survey->members) {
        struct sf_survey_member *member = survey->members;
        sf_survey_leave(member);
        surveys->options.ended(member, status, message);
    }
    DL_DELETE(surveys->all, survey);
    sf_kube_cancel(survey->call);
    free(survey->namespace_name);
    free(survey);
    sf_timer_after(&surveys->pump, 0);
}

static void on_child(void *user, const sf_object *object)
{
    const struct sf_survey *survey = user;
    char uid[SF_UID_CAPACITY];
    struct sf_survey_member *owner = NULL;
    if (sf_json_copy_string(sf_member(sf_controller_owner(object), "uid"), uid, sizeof uid))
        HASH_FIND_STR(survey->members, uid, owner);
    if (owner)
        survey->surveys->options.found(owner, survey->listing, object);
}

static void list_next(struct sf_surveys *surveys, struct sf_survey *survey);

static void on_listed(void *user, const struct sf_kube_reply *reply)
{
    struct sf_survey *survey = user;
    survey->call = NULL;
    if (reply->status == SF_OK)
        list_next(survey->surveys, survey);
    else
        end(survey->surveys, survey, reply->status, reply->message);
}

static void list_next(struct sf_surveys *surveys, struct sf_survey *survey)
{
    const struct sf_surveys_options *options = &surveys->options;
    survey->listing = options->owned(options->user, survey->main, survey->lists_begun++);
    if (!survey->listing || !survey->members) {
        end(surveys, survey, SF_OK, "");
        return;
    }
    /* No selector: a child that has no label, or a third shard's, comes along too. */
    struct sf_kube_request request = {
        .resource = survey->listing,
        .namespace_name = survey->namespace_name,
        .metadata_only = true,
        .done = on_listed,
        .user = survey,
    };
    survey->call = sf_kube_list(options->kube, &request, on_child);
}

static bool covers(const struct sf_survey *survey, const struct sf_resource *main,
                   const char *namespace_name)
{
    return survey->main == main && sf_same(survey->namespace_name, namespace_name);
}

void sf_survey_join(struct sf_surveys *surveys, struct sf_survey_member *member,
                    const struct sf_resource *main, const sf_object *object)
{
    struct sf_survey *survey;
    DL_FOREACH (surveys->all, survey) {
        if (survey->lists_begun || !covers(survey, main, sf_namespace(object)))
            continue;
        struct sf_survey_member *twin;
        HASH_FIND_STR(survey->members, sf_uid(object), twin);
        if (!twin)
            break;
    }
    if (!survey) {
        survey = SF_NEW(struct sf_survey);
        *survey = (struct sf_survey){surveys, main, sf_strdup(sf_namespace(object))};
        DL_APPEND(surveys->all, survey);
    }
    snprintf(member->uid, sizeof member->uid, "%s", sf_uid(object));
    HASH_ADD_STR(survey->members, uid, member);
    member->survey = survey;
    sf_timer_after(&surveys->pump, 0);
}

/* The oldest survey that may begin now, or NULL. */
static struct sf_survey *next_survey(const struct sf_surveys *surveys)
{
    const struct sf_survey *running[MAX_RUNNING];
    size_t count = 0;
    struct sf_survey *survey;
    DL_FOREACH (surveys->all, survey) {
        if (survey->lists_begun)
            running[count++] = survey;
    }
    DL_FOREACH (count < MAX_RUNNING ? surveys->all : NULL, survey) {
        bool may_begin = true;
        for (size_t i = 0; i < count; i++)
            may_begin = may_begin && !covers(running[i], survey->main, survey->namespace_name);
        if (may_begin)
            return survey;
    }
    return NULL;
}

static void pump(void *user)
{
    struct sf_surveys *surveys = user;
    for (struct sf_survey *survey = next_survey(surveys); survey; survey = next_survey(surveys))
        list_next(surveys, survey);
}

struct sf_surveys *sf_surveys_new(const struct sf_surveys_options *options)
{
    struct sf_surveys *surveys = SF_NEW(struct sf_surveys);
    surveys->options = *options;
    sf_timer_init(&surveys->pump, sf_kube_loop(options->kube), pump, surveys);
    return surveys;
}

void sf_surveys_free(struct sf_surveys *surveys)
{
    struct sf_survey *survey, *next;
    DL_FOREACH_SAFE (surveys->all, survey, next)
        end(surveys, survey, SF_ECANCELLED, "");
    sf_timer_stop(&surveys->pump);
    free(surveys);
}
