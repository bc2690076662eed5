#include "workspace/state/journal.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/state/store.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_SUFFIX ".log"

struct sf_journal {
    struct sf_arena arena;
    struct sf_journal_heading heading;
    const char *log_path, *state_path;
    int fd;
    pthread_mutex_t mutex;
    struct sf_buf log; /* the log's text, in case the disk is full */
};

static const char *const ENDINGS[] = {
    [SF_ENDING_NOT_YET] = "",          [SF_ENDING_FINAL] = "final",
    [SF_ENDING_REFUSED] = "refused",   [SF_ENDING_CUT_OFF] = "cutOff",
    [SF_ENDING_ORPHANED] = "orphaned",
};

static struct sf_journal *new_journal(const char *log_path)
{
    struct sf_journal *journal = SF_NEW(struct sf_journal);
    pthread_mutex_init(&journal->mutex, NULL);
    journal->log_path = sf_arena_strdup(&journal->arena, log_path);
    journal->state_path = sf_arena_format(&journal->arena, "%.*s.tfstate",
                                          (int)(strlen(log_path) - strlen(LOG_SUFFIX)), log_path);
    journal->fd = -1;
    return journal;
}

void sf_journal_close(struct sf_journal *journal, bool remove)
{
    if (remove) {
        unlink(journal->state_path);
        unlink(journal->log_path);
    }
    if (journal->fd >= 0)
        close(journal->fd);
    pthread_mutex_destroy(&journal->mutex);
    sf_buf_free(&journal->log);
    sf_arena_clear(&journal->arena);
    free(journal);
}

/* Frees `entry`. A line starts with its separator, so one that was torn spoils no other. */
static bool append(struct sf_journal *journal, sf_doc *entry)
{
    pthread_mutex_lock(&journal->mutex);
    size_t start = journal->log.size;
    sf_buf_add_char(&journal->log, '\n');
    sf_buf_add_value(&journal->log, sf_doc_value(entry));
    size_t size = journal->log.size - start;
    bool written = write(journal->fd, journal->log.data + start, size) == (ssize_t)size;
    pthread_mutex_unlock(&journal->mutex);
    sf_doc_free(entry);
    return written;
}

static sf_value next_entry(const char **rest)
{
    *rest += strspn(*rest, "\n");
    size_t size = strcspn(*rest, "\n");
    *rest += size;
    return sf_parse(*rest - size, size);
}

static bool read_heading(struct sf_journal *journal)
{
    struct sf_arena *arena = &journal->arena;
    sf_value entry = next_entry(&(const char *){sf_buf_text(&journal->log)});
    struct sf_journal_heading *heading = &journal->heading;
    *heading = (struct sf_journal_heading){
        .run_id = sf_json_string(arena, sf_at(entry, "/run")),
        .namespace_name = sf_json_string(arena, sf_at(entry, "/namespace")),
        .name = sf_json_string(arena, sf_at(entry, "/name")),
        .state_namespace = sf_json_string(arena, sf_at(entry, "/stateNamespace")),
        .state_name = sf_json_string(arena, sf_at(entry, "/stateName")),
        .head_uid = sf_json_string(arena, sf_at(entry, "/headUid")),
        .base_sha256 = sf_json_string(arena, sf_at(entry, "/baseSha256")),
        .has_own_backend = sf_to_bool(sf_at(entry, "/ownBackend"), false),
    };
    heading->state_name = heading->state_name ? heading->state_name : heading->name;
    return heading->run_id && heading->namespace_name && heading->name && heading->state_namespace;
}

static bool write_heading(struct sf_journal *journal, const struct sf_journal_heading *heading)
{
    sf_doc *entry = sf_doc_new();
    sf_set_string(entry, "/run", heading->run_id);
    sf_set_string(entry, "/namespace", heading->namespace_name);
    sf_set_string(entry, "/name", heading->name);
    sf_set_string(entry, "/stateNamespace", heading->state_namespace);
    sf_set_string(entry, "/stateName", heading->state_name);
    sf_set_string(entry, "/headUid", heading->head_uid);
    sf_set_string(entry, "/baseSha256", heading->base_sha256);
    sf_set_bool(entry, "/ownBackend", heading->has_own_backend);
    return append(journal, entry) && read_heading(journal);
}

sf_status sf_journal_create(const char *directory, const struct sf_journal_heading *heading,
                            const struct sf_buf *base, struct sf_journal **created,
                            struct sf_error *err)
{
    char *path = sf_format("%s/" SF_JOURNAL_PREFIX "%s.%s.%s" LOG_SUFFIX, directory,
                           heading->namespace_name, heading->state_name, heading->run_id);
    struct sf_journal *journal = new_journal(path);
    free(path);
    journal->fd = open(journal->log_path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    sf_status status = SF_OK;
    if (journal->fd < 0 || flock(journal->fd, LOCK_EX) != 0 || !write_heading(journal, heading))
        status =
            sf_fail(err, SF_ESYSTEM, "cannot write %s: %s", journal->log_path, strerror(errno));
    else
        status = sf_file_write(journal->state_path, sf_buf_text(base), base->size, err);
    if (status == SF_OK)
        *created = journal;
    else
        sf_journal_close(journal, true);
    return status;
}

static bool adopt(struct sf_journal *journal)
{
    struct stat status;
    journal->fd = open(journal->log_path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    if (journal->fd < 0 || flock(journal->fd, LOCK_EX | LOCK_NB) != 0 ||
        fstat(journal->fd, &status) != 0 || status.st_uid != geteuid() ||
        sf_file_read(journal->log_path, SF_STATE_MAX_SIZE, &journal->log, NULL) != SF_OK ||
        !read_heading(journal))
        return false;
    /* The first ending counts, so this one does only if the run had none. */
    sf_journal_end(
        journal, &(struct sf_run_report){.ending = SF_ENDING_ORPHANED, .cause = "its shard died"});
    return true;
}

void sf_journals_adopt(const char *directory, const char *namespace_name, const char *name,
                       void (*adopted)(struct sf_journal *, void *user), void *user)
{
    char *pattern =
        sf_format("%s/" SF_JOURNAL_PREFIX "%s.%s.*" LOG_SUFFIX, directory, namespace_name, name);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct sf_journal *journal = new_journal(found.gl_pathv[i]);
        if (adopt(journal))
            adopted(journal, user);
        else
            sf_journal_close(journal, false);
    }
    globfree(&found);
    free(pattern);
}

const struct sf_journal_heading *sf_journal_heading(const struct sf_journal *journal)
{
    return &journal->heading;
}

const char *sf_journal_state_path(const struct sf_journal *journal)
{
    return journal->state_path;
}

uint64_t sf_journal_version(const struct sf_journal *journal)
{
    struct stat state, log = {0};
    if (stat(journal->state_path, &state) != 0)
        return 0;
    fstat(journal->fd, &log);
    return (uint64_t)state.st_mtim.tv_sec * 1000000000 + (uint64_t)state.st_mtim.tv_nsec +
           (uint64_t)state.st_size + (uint64_t)log.st_size;
}

void sf_journal_note_creation(struct sf_journal *journal, const struct sf_creation *made)
{
    sf_doc *entry = sf_doc_new();
    sf_set_string(entry, "/created", made->address);
    sf_set_string(entry, "/id", made->id);
    append(journal, entry);
}

void sf_journal_end(struct sf_journal *journal, const struct sf_run_report *report)
{
    int fd = open(journal->state_path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
    sf_doc *entry = sf_doc_new();
    sf_set_string(entry, "/ending", ENDINGS[report->ending]);
    sf_set_string(entry, "/cause", report->cause);
    sf_set_int(entry, "/succeededAt", report->succeeded_at);
    sf_set_string(entry, "/lineage", report->lineage);
    sf_set_int(entry, "/serial", report->serial);
    sf_set_string(entry, "/resources", report->resources);
    sf_set_bool(entry, "/wasRead", report->was_read);
    append(journal, entry);
    fsync(journal->fd);
}

static void read_entry(struct sf_arena *arena, sf_value entry, struct sf_run_report *report)
{
    struct sf_creations *made = &report->made;
    const char *address = sf_json_string(arena, sf_at(entry, "/created"));
    if (address && made->listed < SF_MAX_LISTED_CREATIONS)
        made->items[made->listed++] =
            (struct sf_creation){address, sf_json_string(arena, sf_at(entry, "/id"))};
    for (size_t i = SF_ENDING_FINAL; i < SF_COUNT_OF(ENDINGS); i++) {
        if (!sf_string_is(sf_at(entry, "/ending"), ENDINGS[i]))
            continue;
        report->ending = (enum sf_ending)i;
        report->cause = sf_json_string(arena, sf_at(entry, "/cause"));
        report->succeeded_at = sf_to_int(sf_at(entry, "/succeededAt"), 0);
        report->lineage = sf_json_string(arena, sf_at(entry, "/lineage"));
        report->serial = sf_to_int(sf_at(entry, "/serial"), 0);
        report->resources = sf_json_string(arena, sf_at(entry, "/resources"));
        report->was_read = sf_to_bool(sf_at(entry, "/wasRead"), false);
    }
}

static sf_status read_state(struct sf_journal *journal, struct sf_arena *arena,
                            struct sf_run_report *report, struct sf_buf *state,
                            struct sf_error *err)
{
    struct stat status;
    if (stat(journal->state_path, &status) == 0 && status.st_size > SF_STATE_MAX_SIZE)
        return sf_fail(err, SF_ETOOLARGE,
                       "it grew past %d MiB; move it to a backend of the "
                       "module's own",
                       SF_STATE_MAX_SIZE >> 20);
    if (sf_file_read(journal->state_path, SF_STATE_MAX_SIZE, state, err) != SF_OK)
        return err->code;
    /* The tool writes in place, so it may be halfway, or have died there. */
    sf_value json = sf_parse(sf_buf_text(state), state->size);
    const char *lineage = sf_json_string(arena, sf_at(json, "/lineage"));
    if (!lineage) {
        sf_buf_truncate(state, 0);
        return SF_OK;
    }
    report->state_sha256 = sf_sha256(arena, state->data, state->size);
    if (!journal->heading.has_own_backend) {
        report->lineage = lineage;
        report->serial = sf_to_int(sf_at(json, "/serial"), 0);
        report->was_read = report->ending != SF_ENDING_NOT_YET;
    } else if (report->ending == SF_ENDING_NOT_YET) {
        report->state_sha256 = NULL;
    } else {
        report->ending = SF_ENDING_REFUSED;
    }
    return SF_OK;
}

sf_status sf_journal_read(struct sf_journal *journal, struct sf_arena *arena,
                          struct sf_run_report *report, struct sf_buf *state, struct sf_error *err)
{
    *report = (struct sf_run_report){
        .id = journal->heading.run_id,
        .base_sha256 = journal->heading.base_sha256,
        .made.items = sf_arena_alloc(arena, SF_MAX_LISTED_CREATIONS, sizeof(struct sf_creation)),
    };
    /* The log first: a state that is read after the ending is the last one. */
    pthread_mutex_lock(&journal->mutex);
    const char *rest = sf_buf_text(&journal->log);
    while (*rest && report->ending == SF_ENDING_NOT_YET)
        read_entry(arena, next_entry(&rest), report);
    pthread_mutex_unlock(&journal->mutex);
    return read_state(journal, arena, report, state, err);
}
