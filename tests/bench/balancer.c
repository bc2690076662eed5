/* Runs the balancer on a modelled fleet with Zipf costs, and prints what became of it as JSON.
 *
 *     bench_balancer OBJECTS SHARDS SECONDS */
#include "../unit/balance/model.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    WORKERS = 8,
    PERIOD_MS = 8000,
};

int main(int argc, char **argv)
{
    long objects = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    long shards = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    if (objects < 1 || shards < 1) {
        (void)fputs("usage: bench_balancer OBJECTS SHARDS SECONDS\n", stderr);
        return 2;
    }
    struct model *model = model_new((size_t)shards, WORKERS, (size_t)objects, 0);
    /* Without the offset, the dearest object alone would be several shards' share. */
    model_zipf(model, (double)shards, (double)shards / 5, PERIOD_MS);
    double before = model_imbalance(model);
    model_run(model, strtol(argv[3], NULL, 10) * 1000);
    printf("{\"before\":%f,\"after\":%f,\"moves\":%zu,\"meanStepS\":%f,\"longestStepS\":%f}\n",
           before, model_imbalance(model), model->moves, model->step_s / (double)model->steps,
           model->longest_step_s);
    model_free(model);
    return 0;
}
