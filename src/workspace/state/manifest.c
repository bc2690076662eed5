#include "workspace/state/manifest.h"

#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"

/* A table of these says how a struct is stored. Zero is stored as nothing. */
struct member {
    const char *path;
    sf_type type;
    size_t offset;
};

#define BINDING(member) offsetof(struct sf_binding, member)
static const struct member BINDING_MEMBERS[] = {
    {"/backend", SF_STRING, BINDING(backend)},
    {"/backendDigest", SF_STRING, BINDING(place)},
    {"/workspace", SF_STRING, BINDING(workspace)},
    {"/externalName", SF_STRING, BINDING(external_name)},
    {"/lineage", SF_STRING, BINDING(lineage)},
    {"/serial", SF_NUMBER, BINDING(serial)},
    {0},
};

#define RECORD(member) offsetof(struct sf_run_record, member)
static const struct member RECORD_MEMBERS[] = {
    {"/id", SF_STRING, RECORD(id)},
    {"/operation", SF_STRING, RECORD(operation)},
    {"/startedAt", SF_STRING, RECORD(started_at)},
    {"/host", SF_STRING, RECORD(host)},
    {"/shard", SF_STRING, RECORD(shard)},
    {"/process", SF_STRING, RECORD(process)},
    {"/generation", SF_NUMBER, RECORD(generation)},
    {"/cause", SF_STRING, RECORD(cause)},
    {"/aside", SF_STRING, RECORD(aside)},
    {"/tooLargeAt", SF_NUMBER, RECORD(too_large_at)},
    {"/resumed", SF_BOOL, RECORD(resumed)},
    {0},
};

#define MANIFEST(member) offsetof(struct sf_manifest, member)
static const struct member MANIFEST_MEMBERS[] = {
    {"/write", SF_STRING, MANIFEST(write)},
    {"/owner", SF_STRING, MANIFEST(owner)},
    {"/serialIsBehind", SF_BOOL, MANIFEST(binding.is_behind)},
    {"/resourcesDigest", SF_STRING, MANIFEST(binding.resources)},
    {"/rolledBackWith", SF_STRING, MANIFEST(rolled_back_with)},
    {"/savedBy", SF_STRING, MANIFEST(saved_by)},
    {"/savedSha256", SF_STRING, MANIFEST(saved_sha256)},
    {"/lastApplied", SF_STRING, MANIFEST(last_applied)},
    {"/providerLock", SF_STRING, MANIFEST(provider_lock)},
    {"/upgradedFor", SF_STRING, MANIFEST(upgraded_for)},
    {"/peakMemory", SF_NUMBER, MANIFEST(peak_memory_bytes)},
    {"/applied", SF_BOOL, MANIFEST(applied)},
    {"/deaths", SF_NUMBER, MANIFEST(deaths)},
    {0},
};
static const struct member PARTS_MEMBERS[] = {
    {"/parts/slot", SF_STRING, MANIFEST(parts.slot)},
    {"/parts/count", SF_NUMBER, MANIFEST(parts.count)},
    {"/parts/sha256", SF_STRING, MANIFEST(parts.sha256)},
    {0},
};

static void read_members(struct sf_arena *arena, const struct member *members, sf_value json,
                         void *into)
{
    for (const struct member *member = members; member->path; member++) {
        sf_value value = sf_at(json, member->path);
        void *field = (char *)into + member->offset;
        if (member->type == SF_STRING)
            *(const char **)field = sf_string_is(value, "") ? NULL : sf_json_string(arena, value);
        else if (member->type == SF_NUMBER)
            *(int64_t *)field = sf_to_int(value, 0);
        else
            *(bool *)field = sf_to_bool(value, false);
    }
}

static void write_members(const struct member *members, const void *from, sf_doc *doc)
{
    for (const struct member *member = members; member->path; member++) {
        const void *field = (const char *)from + member->offset;
        if (member->type == SF_STRING && *(const char *const *)field)
            sf_set_string(doc, member->path, *(const char *const *)field);
        else if (member->type == SF_NUMBER && *(const int64_t *)field)
            sf_set_int(doc, member->path, *(const int64_t *)field);
        else if (member->type == SF_BOOL && *(const bool *)field)
            sf_set_bool(doc, member->path, true);
        else
            sf_set_value(doc, member->path, (sf_value){0});
    }
}

void sf_binding_read(struct sf_arena *arena, sf_value json, struct sf_binding *binding)
{
    *binding = (struct sf_binding){0};
    read_members(arena, BINDING_MEMBERS, json, binding);
}

void sf_binding_write(const struct sf_binding *binding, sf_doc *doc)
{
    write_members(BINDING_MEMBERS, binding, doc);
}

void sf_creations_write(const struct sf_creations *creations, sf_doc *doc, const char *path)
{
    sf_doc *list = sf_doc_from(SF_JSON("[]"));
    for (size_t i = 0; i < creations->listed; i++) {
        sf_doc *entry = sf_doc_new();
        sf_set_string(entry, "/address", creations->items[i].address);
        if (creations->items[i].id)
            sf_set_string(entry, "/id", creations->items[i].id);
        sf_set_value(list, "/-", sf_doc_value(entry));
        sf_doc_free(entry);
    }
    sf_set_value(doc, path, creations->listed ? sf_doc_value(list) : (sf_value){0});
    sf_doc_free(list);
}

void sf_creations_identify(struct sf_creations *creations, const struct sf_creation *made)
{
    for (size_t i = 0; i < creations->listed; i++)
        if (sf_same(creations->items[i].address, made->address))
            creations->items[i].id = made->id;
}

static struct sf_run_record read_record(struct sf_arena *arena, sf_value json)
{
    struct sf_run_record record = {0};
    if (!sf_is_set(json))
        return record;
    read_members(arena, RECORD_MEMBERS, json, &record);
    struct sf_creations *creating = &record.creating;
    creating->count = sf_to_int(sf_at(json, "/creates"), record.id ? 0 : SF_UNKNOWN_COUNT);
    sf_value list = sf_at(json, "/creating");
    creating->items = sf_arena_alloc(arena, sf_count(list), sizeof *creating->items);
    SF_EACH (entry, list) {
        const char *address = sf_json_string(arena, sf_at(entry.value, "/address"));
        if (address)
            creating->items[creating->listed++] =
                (struct sf_creation){address, sf_json_string(arena, sf_at(entry.value, "/id"))};
    }
    /* Runs of the first release had no id, and a person needs one to resume. */
    if (!record.id)
        record.id = sf_arena_format(arena, "r%.11s", sf_sha256(arena, json.json, json.size));
    return record;
}

static void write_record(const struct sf_run_record *record, sf_doc *doc, const char *path)
{
    sf_doc *json = sf_doc_new();
    write_members(RECORD_MEMBERS, record, json);
    if (record->creating.count)
        sf_set_int(json, "/creates", record->creating.count);
    sf_creations_write(&record->creating, json, "/creating");
    sf_set_value(doc, path, record->id ? sf_doc_value(json) : (sf_value){0});
    sf_doc_free(json);
}

void sf_manifest_read(struct sf_arena *arena, sf_value json, struct sf_manifest *manifest)
{
    *manifest = (struct sf_manifest){
        .attempt = read_record(arena, sf_at(json, "/attempt")),
        .run = read_record(arena, sf_at(json, "/run")),
        .cut_off = read_record(arena, sf_at(json, "/cutOff")),
        .last_death = read_record(arena, sf_at(json, "/lastDeath")),
    };
    sf_binding_read(arena, json, &manifest->binding);
    read_members(arena, MANIFEST_MEMBERS, json, manifest);
    read_members(arena, PARTS_MEMBERS, json, manifest);
}

void sf_manifest_write(const struct sf_manifest *manifest, sf_doc *doc)
{
    sf_set_int(doc, "/format", SF_STATE_FORMAT);
    sf_binding_write(&manifest->binding, doc);
    write_members(MANIFEST_MEMBERS, manifest, doc);
    sf_set_value(doc, "/parts", (sf_value){0});
    if (manifest->parts.slot)
        write_members(PARTS_MEMBERS, manifest, doc);
    write_record(&manifest->attempt, doc, "/attempt");
    write_record(&manifest->run, doc, "/run");
    write_record(&manifest->cut_off, doc, "/cutOff");
    write_record(&manifest->last_death, doc, "/lastDeath");
}

const char *sf_manifest_lock_for(const struct sf_manifest *manifest, const char *upgrade_request)
{
    bool upgrades = upgrade_request && !sf_same(upgrade_request, manifest->upgraded_for);
    return upgrades ? NULL : manifest->provider_lock;
}
