/* Reads lines of "NAMESPACE NAME", and prints the shard that each such Widget is placed on.
 *
 * Usage: bench_placement SHARD... */
#include "shard/ring/placement.h"

#include <stdio.h>

enum {
    MAX_SHARDS = 64,
};

int main(int argc, char **argv)
{
    if (argc < 2 || argc > MAX_SHARDS + 1) {
        (void)fputs("usage: bench_placement SHARD... (at most 64)\n", stderr);
        return 2;
    }
    struct sf_shard shards[MAX_SHARDS];
    for (int i = 1; i < argc; i++)
        shards[i - 1] = (struct sf_shard){.name = argv[i], .state = SF_SHARD_LIVE};
    struct sf_ring ring = {.name = "bench"};
    struct sf_roster roster = {.ring = &ring, .shards = shards, .count = (size_t)argc - 1};

    char namespace_name[64];
    char name[254];
    while (scanf("%63s %253s", namespace_name, name) == 2) {
        struct sf_subject subject = {.group = "bench.example.com",
                                     .plural = "widgets",
                                     .namespace_name = namespace_name,
                                     .name = name};
        sf_subject_classify(&subject, &ring, (sf_value){0});
        puts(sf_place(&roster, &subject)->name);
    }
    return 0;
}
