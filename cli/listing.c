#include "cli/listing.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

enum sf_style sf_state_style(enum sf_shard_state state)
{
    if (state == SF_SHARD_LIVE)
        return SF_GOOD;
    return state == SF_SHARD_DOWN ? SF_BAD : SF_WARNING;
}

static const char *or_null(const char *text)
{
    return sf_is_empty(text) ? NULL : text;
}

void sf_listing_show(const struct sf_listing *listing, size_t most, struct sf_page *page)
{
    sf_page_headings(page, (const char *const[]){"NAMESPACE", "OBJECT", "SHARD", "WHY", NULL});
    for (size_t i = 0; i < listing->count && i < most; i++) {
        const struct sf_listed *item = &listing->items[i];
        const struct sf_subject *subject = &item->entry->subject;
        const char *shard = item->entry->marks.shard[0] ? item->entry->marks.shard : "none";
        sf_page_cell(page, SF_PLAIN, "%s",
                     subject->namespace_name[0] ? subject->namespace_name : "-");
        sf_page_cell(page, SF_PLAIN, "%s/%s", subject->plural, subject->name);
        if (or_null(item->target))
            sf_page_cell(page, SF_PLAIN, "%s -> %s", shard, item->target);
        else
            sf_page_cell(page, SF_PLAIN, "%s", shard);
        sf_page_cell(page, SF_PLAIN, "%s", sf_reason_text(item->reason));
        sf_page_end_row(page);
    }
    sf_page_end_table(page);
    if (listing->count > most)
        sf_page_line(page, SF_DIM, "  and %zu more; -o json lists them all", listing->count - most);
}

void sf_entry_store(const struct sf_entry *entry, sf_doc *doc)
{
    sf_set_string(doc, "/group", entry->subject.group);
    sf_set_string(doc, "/resource", entry->subject.plural);
    sf_set_string(doc, "/namespace", or_null(entry->subject.namespace_name));
    sf_set_string(doc, "/name", entry->subject.name);
    sf_set_string(doc, "/tenant", or_null(entry->subject.tenant));
    sf_set_string(doc, "/shard", or_null(entry->marks.shard));
}

void sf_listing_store(const struct sf_listing *listing, sf_doc *doc, const char *path)
{
    char *end = sf_format("%s/-", path);
    sf_set_value(doc, path, SF_JSON("[]"));
    for (size_t i = 0; i < listing->count; i++) {
        const struct sf_listed *item = &listing->items[i];
        sf_doc *one = sf_doc_new();
        sf_entry_store(item->entry, one);
        sf_set_string(one, "/target", or_null(item->target));
        sf_set_string(one, "/reason", sf_reason_name(item->reason));
        sf_set_value(doc, end, sf_doc_value(one));
        sf_doc_free(one);
    }
    free(end);
}
