/* AdmissionReviews: the bytes of a request in, the bytes of its response out. Pure, and safe on
 * any input. */
#ifndef SF_WEBHOOK_REVIEW_H
#define SF_WEBHOOK_REVIEW_H

#include "base/buf.h"
#include "webhook/admission.h"

enum {
    SF_NAME_CAPACITY = 256, /* a DNS subdomain and its NUL */
};

/* The controller owner of the object under review. */
struct sf_review_owner {
    const struct sf_resource *resource;
    char namespace_name[SF_NAME_CAPACITY];
    char name[SF_NAME_CAPACITY];
};

/* What is known outside the request. Only `roster` is needed to get an answer. */
struct sf_review_context {
    const struct sf_roster *roster; /* NULL: the ring is not served, so nothing is changed */
    /* As sf_view_classify(), sf_view_owner_resource() and sf_view_find_homes(). */
    bool (*classify)(void *user, struct sf_subject *subject, sf_value labels);
    const struct sf_resource *(*owner_resource)(void *user, sf_value reference);
    void (*find_homes)(void *user, struct sf_subject *subject);
    void *user;

    sf_value owner_metadata; /* once the owner has been read */
    /* Set where a better answer may be waited for. Gets the owner that has to be read. */
    struct sf_review_owner *wanted_owner;
};

enum sf_review_outcome {
    SF_REVIEW_ANSWERED,
    SF_REVIEW_PROBED,    /* answered, and it was no more than a probe (admission_probe.h) */
    SF_REVIEW_MALFORMED, /* not an AdmissionReview with a request */
    /* Only with `wanted_owner`. Nothing was written: ask again when more is known. */
    SF_REVIEW_NEEDS_TENANT,
    SF_REVIEW_NEEDS_OWNER,
};

/* Appends the response, which always allows the request, to `out`. */
enum sf_review_outcome sf_review(const char *body, size_t size,
                                 const struct sf_review_context *context, struct sf_buf *out);

#endif
