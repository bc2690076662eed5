#include "workspace/admission.h"

#include "base/duration.h"
#include "base/hash.h"
#include "base/text.h"

#include <pthread.h>

#define UNKNOWN_RUN_BYTES                                                                          \
    ((int64_t)520 << 20)                    /* a plan with the AWS provider, the largest in use */
#define LEAST_RUN_BYTES ((int64_t)64 << 20) /* a short run ends before it is measured */

struct sf_run_admission {
    pthread_mutex_t mutex;
    int64_t limit_bytes;
    struct sf_ticket *tickets; /* in the order of their joining */
};

struct sf_run_admission *sf_run_admission_new(int64_t limit_bytes)
{
    struct sf_run_admission *admission = SF_NEW(struct sf_run_admission);
    pthread_mutex_init(&admission->mutex, NULL);
    admission->limit_bytes = limit_bytes;
    return admission;
}

void sf_run_admission_free(struct sf_run_admission *admission)
{
    pthread_mutex_destroy(&admission->mutex);
    free(admission);
}

/* An apply takes a little more than its plan, and a peak can fall between two looks. */
static int64_t reserved_bytes(const struct sf_ticket *ticket)
{
    return sf_max(ticket->bytes + ticket->bytes / 8, LEAST_RUN_BYTES);
}

void sf_ticket_join(struct sf_run_admission *admission, struct sf_ticket *ticket)
{
    /* Under a small limit, a guess must not keep a run waiting behind every long, light apply. */
    if (!ticket->bytes || ticket->may_have_grown)
        ticket->bytes =
            sf_max(ticket->bytes, sf_min(UNKNOWN_RUN_BYTES, admission->limit_bytes / 2));
    pthread_mutex_lock(&admission->mutex);
    DL_APPEND(admission->tickets, ticket);
    pthread_mutex_unlock(&admission->mutex);
}

/* How many runs its tenant has under way; SIZE_MAX if it cannot start whatever the memory. */
static size_t rank(const struct sf_run_admission *admission, const struct sf_ticket *ticket)
{
    size_t running = 0;
    for (const struct sf_ticket *other = admission->tickets; other; other = other->next) {
        if (other->is_running && other->is_suspect && ticket->is_suspect)
            return SIZE_MAX;
        running += other->is_running && sf_same(other->tenant, ticket->tenant);
    }
    return running;
}

bool sf_ticket_admit(struct sf_run_admission *admission, struct sf_ticket *ticket,
                     int64_t other_bytes)
{
    pthread_mutex_lock(&admission->mutex);
    const struct sf_ticket *next = NULL;
    size_t best = SIZE_MAX;
    int64_t taken = 0;
    for (const struct sf_ticket *other = admission->tickets; other; other = other->next) {
        if (other->is_running) {
            taken += reserved_bytes(other);
        } else if (rank(admission, other) < best) {
            best = rank(admission, other);
            next = other;
        }
    }
    bool is_admitted =
        next && next == ticket &&
        (taken == 0 || other_bytes + taken + reserved_bytes(ticket) <= admission->limit_bytes);
    ticket->is_running = is_admitted;
    pthread_mutex_unlock(&admission->mutex);
    return is_admitted;
}

void sf_ticket_measure(struct sf_run_admission *admission, struct sf_ticket *ticket,
                       int64_t peak_bytes, bool is_final)
{
    pthread_mutex_lock(&admission->mutex);
    if (is_final || peak_bytes > ticket->bytes)
        ticket->bytes = peak_bytes;
    pthread_mutex_unlock(&admission->mutex);
}

void sf_ticket_leave(struct sf_run_admission *admission, struct sf_ticket *ticket)
{
    pthread_mutex_lock(&admission->mutex);
    DL_DELETE(admission->tickets, ticket);
    pthread_mutex_unlock(&admission->mutex);
}
