/* What a Workspace reads from the cluster: its ProviderConfig, Secrets and ConfigMaps. They are
 * read from the API server and never cached, and a change to one reconciles the Workspace again. */
#ifndef SF_WORKSPACE_INPUTS_H
#define SF_WORKSPACE_INPUTS_H

#include "workspace/failure.h"
#include "workspace/redact.h"
#include "workspace/spec.h"

/* On a connection Secret: the keys that are no secret, each with a digest of its value. */
#define SF_PUBLIC_OUTPUTS_ANNOTATION "shardfleet.io/public-outputs"

enum {
    SF_PUBLIC_OUTPUT_DIGITS = 8
};

struct sf_inputs {
    struct sf_arena arena;
    struct sf_provider_config config;
    const char *address; /* of a module that is not inline */
    /* The content of each entry of the list of that name, in the spec or in `config`. */
    struct sf_buf *var_files, *env, *credentials;
    struct sf_redactor redactor; /* knows those that are secret */

    sf_doc *all;           /* by "RESOURCE/NAME/KEY", and "@NAMESPACE" if that is another */
    sf_doc *lent;          /* what a pod needs beside `all`, by the same names */
    const char *copy_name; /* of the Secret in which a run keeps them */
    const sf_object *copy; /* that Secret, or NULL */
    sf_value kept;         /* what that holds */

    /* See former_secrets.h. */
    sf_doc *public_ids;        /* the keys of `all` that are from a Secret, and are no secret */
    sf_value kept_note;        /* in the copy */
    struct sf_redactor former; /* what `redactor` knows only from the copy */
};

/* Free the inputs whatever the outcome. */
sf_status sf_inputs_read(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                         struct sf_inputs *inputs, struct sf_failure *failure);
/* A pod reads no input itself. Its shard packs them at `path`, and it unpacks them. */
void sf_inputs_pack(const struct sf_inputs *inputs, sf_doc *doc, const char *path);
sf_status sf_inputs_unpack(sf_reconcile *rc, const struct sf_workspace_spec *spec, sf_value packed,
                           struct sf_inputs *inputs, struct sf_failure *failure);
/* Accepts zeroed inputs. */
void sf_inputs_free(struct sf_inputs *inputs);

/* True if they are not what the last run kept. */
bool sf_inputs_have_changed(const struct sf_inputs *inputs);
/* Keeps a copy beside the state, for a destroy that comes after the originals have gone. */
sf_status sf_inputs_keep(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                         struct sf_inputs *inputs, sf_value state, struct sf_failure *failure);

/* Refuses a reference to a namespace that the Workspace may not use. */
sf_status sf_check_reference(const struct sf_workspace_spec *spec, const struct sf_key_ref *ref,
                             struct sf_failure *failure);

#endif
