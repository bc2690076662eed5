#include "builders.h"

#include "base/text.h"
#include "support/webhook.h"
#include "support/workspaces.h"

#include <string.h>
#include <unistd.h>

enum {
    BUILDERS = 2,
    WINDOW = 3, /* older resources are destroyed */
};

struct builder {
    const char *name;
    int newest;
    const char *resumed;
};

struct builders {
    const struct widget_ring *ring;
    const char *disks[2];
    struct builder all[BUILDERS];
    int holds;
};

/* An interrupted provisioner taints its resource, which the tool then rightly replaces. So the
 * apply spends its time in another resource than those that are counted. */
static const char *module_of(const char *name)
{
    return jsonf(
        "variable 'newest' {}\n"
        "resource 'terraform_data' 'db' {\n"
        "  for_each = toset([for i in range(var.newest - %d, var.newest) : tostring(i + 1)])\n"
        "  provisioner 'local-exec' {\n"
        "    command = 'echo ${self.id} >>%s.${each.key}'\n"
        "  }\n"
        "}\n"
        "resource 'terraform_data' 'pause' {\n"
        "  triggers_replace = [for db in terraform_data.db : db.id]\n"
        "  provisioner 'local-exec' { command = 'sleep 2' }\n"
        "}\n",
        WINDOW, trace(name));
}

static const char *wish(const struct builder *builder)
{
    return jsonf("{'spec': {'forProvider': {'varmap': {'newest': %d}}}}", builder->newest);
}

struct builders *builders_new(void)
{
    struct builders *builders = test_alloc(sizeof *builders);
    builders->ring = widget_ring_create(
        jsonf("{'failoverAfter': '1s',"
              " 'resources': [{'group': 'shardfleet.io', 'resource': 'workspaces'}]}"));
    webhook_replica_start(builders->ring, NULL);
    for (int i = 0; i < BUILDERS; i++) {
        struct builder *builder = &builders->all[i];
        *builder = (struct builder){textf("builder-%d", i), WINDOW, ""};
        create_workspace(builder->name, module_of(builder->name), wish(builder));
    }
    return builders;
}

struct proc *builders_start_shard(struct builders *builders, int index, bool keeps_disk,
                                  const char *const *flags)
{
    if (!keeps_disk || !builders->disks[index])
        builders->disks[index] = temp_dir();
    const char *const *seat =
        ARGV("--ring", builders->ring->name, "--graceful-shutdown-timeout=1s",
             textf("--shard-label-selector=%s=tofu-%d", builders->ring->label_key, index));
    return START_SHARD(.flags = argv_join(seat, flags), .temp = builders->disks[index]);
}

/* Returns how many resources exist that the state lacks, and with `deletes` deletes them. */
static int count_strays(const struct builder *builder, bool deletes)
{
    const char *state = saved_state(builder->name);
    int strays = 0;
    for (int i = builder->newest - WINDOW + 1; i <= builder->newest; i++) {
        const char *path = trace(textf("%s.%d", builder->name, i)), *ids = file_read(path);
        if (text_count(ids, "\n") > 1)
            test_fail("resource %d of %s was made twice:\n%s", i, builder->name, ids);
        if (!*ids || text_contains(state, textf("%.*s", (int)strcspn(ids, "\n"), ids)))
            continue;
        strays++;
        if (deletes)
            unlink(path);
    }
    return strays;
}

static void repair(struct builders *builders, struct builder *builder, const char *message)
{
    const char *run = strstr(message, "resume=");
    run = run ? textf("%.12s", run + strlen("resume=")) : "";
    if (sf_same(run, builder->resumed) ||
        api_get("%s", secret_path(textf("tfstate.%s", builder->name))).status != 200)
        return;
    count_strays(builder, true);
    const char *patch = jsonf("{'metadata': {'annotations': {'shardfleet.io/resume': '%s'}}}", run);
    if (api_merge_patch(workspace_path(builder->name), patch).status == 200) {
        builder->resumed = run;
        builders->holds++;
    }
}

bool builders_round(struct builders *builders, bool grows)
{
    bool all = true;
    for (struct builder *builder = builders->all; builder < builders->all + BUILDERS; builder++) {
        const char *message = condition(builder->name, "Synced", "message");
        bool is_done = is_synced(builder->name);
        bool has_strays = count_strays(builder, false) > 0;
        all = all && is_done && !has_strays;
        if (text_contains(message, "resume=")) {
            repair(builders, builder, message);
        } else if (grows && is_done && !has_strays) {
            builder->newest++;
            builder->newest -=
                api_merge_patch(workspace_path(builder->name), wish(builder)).status != 200;
        }
    }
    return all;
}

const char *builders_summary(const struct builders *builders)
{
    int made = 0;
    for (int i = 0; i < BUILDERS; i++)
        made += builders->all[i].newest;
    return textf("%d resources made, %d holds resumed", made, builders->holds);
}
