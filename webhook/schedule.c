/* A window is refilled once it is half empty, so that moves begin in batches and share their reads
 * of children. A window of handoffs grows by one for each that is prompt, and halves when they are
 * late. A full window in which nothing happens lets one more in, ever more seldom: its handoffs
 * may all be waiting for long reconciles, which only a later one can show by overtaking them. */
#include "webhook/schedule.h"

#include "base/hash.h"
#include "kube/bucket.h"

enum {
    BURST_MS = 100, /* so that a timer which fires late does not slow the pace */
    PROMPT_MS = 1000,
    FIRST_STALL_MS = 1000,
    LAST_STALL_MS = 10000,
};

static const struct {
    size_t least, first, most; /* of a window */
    size_t share;              /* what one tenant may have under way though the window is full */
} limits[SF_MOVE_LANES] = {
    [SF_MOVES_NEW] = {256, 256, 256, 16}, [SF_MOVES_CARRIED] = {256, 256, 256, 16},
    [SF_MOVES_HANDOFF] = {4, 8, 64, 1},   [SF_MOVES_BATCHED] = {1024, 1024, 1024, 16},
    [SF_MOVES_LOAD] = {16, 16, 16, 1},
};

/* One tenant's moves in one window. */
struct sf_move_line {
    struct window *window;
    struct sf_move_turn *waiting;
    struct sf_move_turn *under_way; /* oldest first */
    size_t waiting_count;
    size_t under_way_count;
    int64_t quickest_ms;
    UT_hash_handle hh;
    struct sf_move_line *prev, *next; /* in the rotation, while any of it waits */
    char tenant[];
};

/* One shard's moves in one lane. */
struct window {
    enum sf_move_lane lane;
    struct sf_move_line *lines;
    struct sf_move_line *rotation; /* its head is next */
    size_t size;
    size_t under_way;
    bool full;         /* it has filled, and is not half empty yet */
    int64_t active_ms; /* when a move last began or finished */
    int64_t shrunk_ms;
    struct window *prev, *next;
    char shard[];
};

struct sf_schedule {
    struct window *windows[SF_MOVE_LANES]; /* the head of each is next */
    size_t waiting;
    bool paced;
    struct sf_bucket pace;
};

/* Joining and leaving */

static struct window *window_of(struct sf_schedule *schedule, enum sf_move_lane lane,
                                const char *shard)
{
    struct window *window = schedule->windows[lane];
    while (window && strcmp(window->shard, shard) != 0)
        window = window->next;
    if (window)
        return window;
    window = SF_NEW_NAMED(struct window, shard, shard);
    window->lane = lane;
    window->size = limits[lane].first;
    window->shrunk_ms = -SF_NEVER;
    DL_APPEND(schedule->windows[lane], window);
    return window;
}

void sf_schedule_add(struct sf_schedule *schedule, struct sf_move_turn *turn,
                     enum sf_move_lane lane, const char *shard, const char *tenant)
{
    struct window *window = window_of(schedule, lane, shard);
    struct sf_move_line *line;
    HASH_FIND_STR(window->lines, tenant, line);
    if (!line) {
        line = SF_NEW_NAMED(struct sf_move_line, tenant, tenant);
        line->window = window;
        line->quickest_ms = SF_NEVER;
        HASH_ADD_KEYPTR(hh, window->lines, line->tenant, strlen(tenant), line);
    }
    if (!line->waiting)
        DL_APPEND(window->rotation, line);
    *turn = (struct sf_move_turn){SF_TURN_WAITING, .line = line};
    DL_APPEND(line->waiting, turn);
    line->waiting_count++;
    schedule->waiting++;
}

static void unlink_turn(struct sf_schedule *schedule, struct sf_move_turn *turn)
{
    struct sf_move_line *line = turn->line;
    struct window *window = line->window;
    if (turn->state == SF_TURN_WAITING) {
        DL_DELETE(line->waiting, turn);
        schedule->waiting--;
        if (--line->waiting_count == 0)
            DL_DELETE(window->rotation, line);
    } else {
        DL_DELETE(line->under_way, turn);
        line->under_way_count--;
        if (--window->under_way <= window->size / 2)
            window->full = false;
    }
    *turn = (struct sf_move_turn){0};
}

void sf_schedule_remove(struct sf_schedule *schedule, struct sf_move_turn *turn)
{
    struct sf_move_line *line = turn->line;
    if (!line)
        return;
    struct window *window = line->window;
    unlink_turn(schedule, turn);
    if (line->waiting || line->under_way)
        return;
    HASH_DEL(window->lines, line);
    free(line);
    if (window->lines)
        return;
    DL_DELETE(schedule->windows[window->lane], window);
    free(window);
}

/* A move has a cost that no window changes, such as a long list of children. So one is late only if
 * it also took twice as long as its tenant's quickest. */
static void resize(struct window *window, const struct sf_move_turn *turn, int64_t now_ms)
{
    struct sf_move_line *line = turn->line;
    int64_t took_ms = now_ms - turn->began_ms;
    line->quickest_ms = sf_min(line->quickest_ms, took_ms);
    if (took_ms <= PROMPT_MS || took_ms < line->quickest_ms * 2) {
        window->size += window->size < limits[window->lane].most;
    } else if (turn->began_ms >= window->shrunk_ms) { /* those before it say nothing new */
        window->size =
            (size_t)sf_max((int64_t)limits[window->lane].least, (int64_t)window->size / 2);
        window->shrunk_ms = now_ms;
    }
}

void sf_schedule_finish(struct sf_schedule *schedule, struct sf_move_turn *turn, int64_t now_ms)
{
    if (turn->state == SF_TURN_UNDER_WAY) {
        struct sf_move_line *line = turn->line;
        line->window->active_ms = now_ms;
        resize(line->window, turn, now_ms);
        /* Those that began together finish in any order. */
        while (line->window->lane == SF_MOVES_HANDOFF &&
               line->under_way->began_ms + PROMPT_MS <= turn->began_ms)
            unlink_turn(schedule, line->under_way);
    }
    sf_schedule_remove(schedule, turn);
}

/* Choosing */

static int64_t stall_ends_ms(const struct window *window)
{
    size_t excess = window->under_way > window->size ? window->under_way - window->size : 0;
    return window->active_ms + sf_backoff_ms(FIRST_STALL_MS, LAST_STALL_MS, (unsigned)excess);
}

/* The tenant that may begin a move in this window now, or NULL. */
static struct sf_move_line *next_line(const struct window *window, int64_t now_ms)
{
    if ((!window->full && window->under_way < window->size) || now_ms >= stall_ends_ms(window))
        return window->rotation;
    struct sf_move_line *line = window->under_way < 2 * window->size ? window->rotation : NULL;
    while (line && line->under_way_count >= limits[window->lane].share)
        line = line->next;
    return line;
}

static struct sf_move_turn *begin(struct sf_schedule *schedule, struct sf_move_line *line,
                                  int64_t now_ms)
{
    struct window *window = line->window;
    struct sf_move_turn *turn = line->waiting;
    unlink_turn(schedule, turn);
    *turn = (struct sf_move_turn){SF_TURN_UNDER_WAY, now_ms, line};
    DL_APPEND(line->under_way, turn);
    line->under_way_count++;
    window->active_ms = now_ms;
    if (++window->under_way >= window->size)
        window->full = true;

    if (line->waiting) {
        DL_DELETE(window->rotation, line);
        DL_APPEND(window->rotation, line);
    }
    DL_DELETE(schedule->windows[window->lane], window);
    DL_APPEND(schedule->windows[window->lane], window);
    return turn;
}

struct sf_move_turn *sf_schedule_next(struct sf_schedule *schedule, int64_t now_ms,
                                      int64_t *wake_ms)
{
    *wake_ms = SF_NEVER;
    for (int lane = 0; lane < SF_MOVE_LANES; lane++) {
        for (struct window *window = schedule->windows[lane]; window; window = window->next) {
            struct sf_move_line *line = next_line(window, now_ms);
            if (!line && window->rotation)
                *wake_ms = sf_min(*wake_ms, stall_ends_ms(window));
            if (!line)
                continue;
            if (lane == SF_MOVES_NEW || !schedule->paced ||
                sf_bucket_take(&schedule->pace, now_ms * 1000))
                return begin(schedule, line, now_ms);
            *wake_ms = sf_min(*wake_ms, sf_bucket_ready_ms(&schedule->pace));
            return NULL;
        }
    }
    return NULL;
}

size_t sf_schedule_waiting(const struct sf_schedule *schedule)
{
    return schedule->waiting;
}

struct sf_move_turn *sf_schedule_most_expendable(const struct sf_schedule *schedule)
{
    const struct sf_move_line *longest = NULL;
    for (int lane = 0; lane < SF_MOVE_LANES; lane++) {
        for (const struct window *window = schedule->windows[lane]; window; window = window->next) {
            for (const struct sf_move_line *line = window->rotation; line; line = line->next) {
                if (!longest || line->waiting_count >= longest->waiting_count)
                    longest = line;
            }
        }
    }
    return longest ? longest->waiting->prev : NULL;
}

/* Life */

struct sf_schedule *sf_schedule_new(double moves_per_second, int64_t now_ms)
{
    struct sf_schedule *schedule = SF_NEW(struct sf_schedule);
    schedule->paced = moves_per_second > 0;
    if (schedule->paced)
        schedule->pace =
            sf_bucket_full(moves_per_second, moves_per_second * BURST_MS / 1000, now_ms * 1000);
    return schedule;
}

void sf_schedule_free(struct sf_schedule *schedule)
{
    for (int lane = 0; schedule && lane < SF_MOVE_LANES; lane++) {
        struct window *window, *next;
        DL_FOREACH_SAFE (schedule->windows[lane], window, next) {
            SF_HASH_FREE_ALL(window->lines, free);
            free(window);
        }
    }
    free(schedule);
}
