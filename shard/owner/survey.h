/* Finds the children of objects that are about to move. A survey is one consistent list of each
 * owned resource in one namespace, shared by all who were waiting when it began. For the main loop
 * only. */
#ifndef SF_SHARD_OWNER_SURVEY_H
#define SF_SHARD_OWNER_SURVEY_H

#include "base/hash.h"
#include "kube/client.h"
#include "kube/object.h"
#include "shard/owner/relabel.h"

struct sf_surveys;

/* One object's place in a survey. The caller embeds it, zeroed, and does not touch it. */
struct sf_survey_member {
    struct sf_survey *survey;
    char uid[SF_UID_CAPACITY];
    UT_hash_handle hh;
};

struct sf_surveys_options {
    struct sf_kube *kube;
    /* The resources of a main resource's children; NULL past the last. */
    const struct sf_resource *(*owned)(void *user, const struct sf_resource *main, size_t index);
    void *user;
    void (*found)(struct sf_survey_member *member, const struct sf_resource *resource,
                  const sf_object *child);
    /* Once for each joining, later, unless the member has left. */
    void (*ended)(struct sf_survey_member *member, sf_status status, const char *message);
};

struct sf_surveys *sf_surveys_new(const struct sf_surveys_options *options);
/* Ends every member with SF_ECANCELLED. */
void sf_surveys_free(struct sf_surveys *surveys);

void sf_survey_join(struct sf_surveys *surveys, struct sf_survey_member *member,
                    const struct sf_resource *main, const sf_object *object);
/* Does nothing if it is in no survey. */
void sf_survey_leave(struct sf_survey_member *member);

#endif
