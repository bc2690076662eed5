#include "nodes.h"

/* Building a real image takes minutes, and tests/package/check-image does it. Here "pushing" gives
 * the nodes this build under that name, once for the cluster. */
static void stand_in_for_the_builder(void)
{
    RUN_OK("mkdir", reader_path("scripts"), reader_path("dist"));
    file_write(reader_path("scripts/package"),
               "#!/bin/sh\necho \"$1\" >built\n"
               "touch dist/shardfleet_$(shardfleet version -o json | jq -r .version)_amd64.deb\n");
    file_write(reader_path("bin/docker"),
               textf("#!/bin/sh -e\n[ \"$*\" = \"push $(cat built)\" ]\n"
                     "exec 8>>$CLUSTER_DIR/pushed; flock 8\n"
                     "grep -qxF $2 $CLUSTER_DIR/pushed && exit\n"
                     "%s load $CLUSTER_DIR $2 %s\necho $2 >&8\n",
                     source_path("scripts/cluster"), binary_path("shardfleet")));
    file_write(reader_path("bin/sudo"), "#!/bin/sh\ntest -f \"$3\"\n");
}

void reader_build_image(struct page *first_fleet)
{
    if (!first_fleet)
        first_fleet = page_open(source_path("docs/guides/first-fleet.md"));
    stand_in_for_the_builder();
    page_run(first_fleet, "image=registry");
    page_run(first_fleet, "docker push");
    page_run(first_fleet, "apt install");
}

void remove_finalizers(const char *resource)
{
    RUN("bash", "-c",
        textf("kubectl get %s --all-namespaces --output json | "
              "jq 'del(.items[].metadata.finalizers)' | kubectl replace --filename -",
              resource));
}
