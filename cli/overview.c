#include "cli/overview.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/snapshot.h"

#include <string.h>
#include <sys/ioctl.h>

enum {
    REDRAW_MS = 500
};

static int look(struct sf_task *task, sf_ring_viewer *add_ring, bool patient)
{
    const char *name = task->arguments.count > 0 ? task->arguments.items[0] : NULL;
    sf_objects rings;
    if (sf_snapshot_rings(task->console, name, &task->arena, &rings, &task->err) != SF_OK)
        return SF_EXIT_FAILURE;

    sf_doc *doc = sf_json_doc(&task->arena);
    sf_set_value(doc, "/rings", SF_JSON("[]"));
    int status = 0;
    for (size_t i = 0; i < rings.count; i++) {
        if (i > 0 && !task->json)
            sf_page_end_line(&task->page);
        if (add_ring(task, rings.items[i], patient, doc) != 0)
            status = SF_EXIT_FAILURE;
        if (task->err.code != SF_OK)
            return status;
    }

    const char *trouble = sf_console_trouble(task->console);
    sf_set_string(doc, "/stale", trouble);
    if (task->json)
        sf_task_add_json(task, doc);
    else if (trouble)
        sf_page_line(&task->page, SF_BAD, "This may be out of date: %s", trouble);
    else if (rings.count == 0)
        sf_page_line(&task->page, SF_PLAIN, "This cluster has no rings.");
    return status;
}

/* Overwrites the screen line by line, since clearing it first would flicker. What does not fit is
 * cut off: scrolling would lose the top. */
static void redraw(const char *text)
{
    struct winsize window = {0};
    ioctl(fileno(stdout), TIOCGWINSZ, &window);
    fputs("\033[H\033[?7l", stdout);
    for (int row = 1; *text && row != window.ws_row; row++) {
        int length = (int)strcspn(text, "\n");
        printf("\033[2K%.*s\n", length, text);
        text += length + (text[length] == '\n');
    }
    fputs("\033[?7h\033[J", stdout);
}

int sf_show_rings(struct sf_task *task, sf_ring_viewer *add_ring, bool live)
{
    if (!live)
        return look(task, add_ring, true);
    char *shown = NULL;
    do {
        look(task, add_ring, !shown);
        char *text = sf_buf_take(&task->page.text);
        if (task->err.code == SF_OK && !sf_same(text, shown)) {
            if (task->page.interactive && !task->json)
                redraw(text);
            else
                printf("%s%s", shown && !task->json ? "\n" : "", text);
            fflush(stdout);
        }
        free(shown);
        shown = text;
        sf_page_free(&task->page);
        sf_arena_clear(&task->arena);
    } while (task->err.code == SF_OK && !ferror(stdout) &&
             sf_console_pause(task->console, REDRAW_MS, &task->err) == SF_OK);
    free(shown);
    return task->err.code == SF_ECANCELLED ? 0 : SF_EXIT_FAILURE;
}
