/* Each of N shards owns 1/N of the budget, and *pledges* it to a bucket in Redis for a second at a
 * time. That bucket fills only at the rate that is pledged, and deals its tokens in turn to the
 * shards that want any. A shard that cannot reach Redis waits for its last pledge to lapse, and
 * then fills an empty bucket of its own with its part.
 *
 * So each part feeds one bucket at a time, and the fleet stays within burst + QPS x time whether
 * Redis dies, freezes, comes back empty, or is cut off from only some of the shards. */
#include "kube/fleet_budget.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/bucket.h"
#include "kube/redis.h"

#include <math.h>

enum {
    PLEDGE_MS = 1000,
    HEARTBEAT_MS = 300,
    TIMEOUT_MS = 500,
    PROBE_PERIOD_MS = 500,
    LEAST_WAIT_MS = 2, /* between asks, so that a high rate is served in batches */
    MOST_WANTED = 1000,
    TRANSIT_MS = 100, /* from a token's grant to its request's arrival, on a new connection */
};

/* The state is one value: the spare tokens, and the processes in the order of their turns. */
static const char script[] =
    "local qps, burst, told = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])\n"
    "local id, shard, want = ARGV[4], ARGV[5], tonumber(ARGV[6])\n"
    "local pledge_end, longest_pledge = tonumber(ARGV[7]), tonumber(ARGV[8])\n"
    "local time = redis.call('TIME')\n"
    "local now = time[1] * 1e6 + time[2]\n"
    "local stored = redis.call('GET', KEYS[1])\n"
    "local state = stored and cmsgpack.unpack(stored) or {at = now, spare = 0, line = {}}\n"
    "local line, me = {}, nil\n"
    /* Count the shards heard from in the last minute, and those whose pledge has not lapsed. */
    "local known, pledged, shards, parts = {[shard] = true}, {}, 1, 0\n"
    "for _, p in ipairs(state.line) do\n"
    "  if p.id == id then me, p.shard = p, shard end\n"
    "  if p.ends <= now then p.want, p.dealt = 0, 0\n"
    "  elseif not pledged[p.shard] then pledged[p.shard], parts = true, parts + 1 end\n"
    "  if p == me or now - p.seen < 60e6 then\n"
    "    line[#line + 1] = p\n"
    "    if not known[p.shard] then known[p.shard], shards = true, shards + 1 end\n"
    "  end\n"
    "end\n"
    "if told > 0 then shards = math.max(told, parts) end\n"
    /* Fill. Tokens that are dealt but not yet fetched count against the burst. */
    "local rate = qps * parts / shards / 1e6\n"
    "local room = math.max(burst * parts / shards, math.min(parts, 1))\n"
    "for _, p in ipairs(line) do\n"
    "  p.dealt = math.min(p.dealt, math.floor(room))\n"
    "  room = room - p.dealt\n"
    "end\n"
    "local spare = math.min(state.spare + rate * math.max(now - state.at, 0), room)\n"
    "if not me then me = {id = id, shard = shard, dealt = 0}; line[#line + 1] = me end\n"
    "me.want, me.seen, me.ends = want, now, math.min(pledge_end, now + longest_pledge)\n"
    /* Deal: whoever gets a token goes to the back of the line. */
    "local i = 1\n"
    "while spare >= 1 and line[i] do\n"
    "  if line[i].want > line[i].dealt then\n"
    "    local p = table.remove(line, i)\n"
    "    line[#line + 1], p.dealt, spare = p, p.dealt + 1, spare - 1\n"
    "  else i = i + 1 end\n"
    "end\n"
    "local granted = math.min(me.dealt, want)\n"
    "spare, me.want, me.dealt = spare + me.dealt - granted, want - granted, 0\n"
    "local ahead = 0\n"
    "for _, p in ipairs(line) do\n"
    "  if p == me then break elseif p.want > p.dealt then ahead = ahead + 1 end\n"
    "end\n"
    "local wait = (ahead + 1 - spare) / math.max(rate, qps / shards / 1e6)\n"
    "state = cmsgpack.pack({at = now, spare = spare, line = line})\n"
    "redis.call('SET', KEYS[1], state, 'EX', 120)\n"
    "return {granted, math.ceil(math.min(wait, 60e6)), shards, now}\n";

/* The script's reply. */
enum {
    REPLY_GRANTED,
    REPLY_WAIT_US,
    REPLY_SHARDS,
    REPLY_CLOCK_US,
    REPLY_SIZE,
};

enum mode {
    MODE_STARTING, /* takes nothing until Redis has answered or failed */
    MODE_SHARING,
    MODE_DEGRADED,
};

struct sf_fleet_budget {
    double qps;
    int64_t burst;
    char *key;
    char *shard;
    struct sf_decimal process;
    void (*ready)(void *user);
    void *user;

    enum mode mode;
    bool told_person;    /* of a mistake, during this outage */
    size_t shards_told;  /* 0 until we are */
    size_t shards_heard; /* by Redis */
    size_t wanted;
    size_t in_hand; /* from Redis; only during `ready` */
    struct sf_bucket own;
    struct sf_timer own_timer;

    struct sf_redis_url url;
    struct sf_redis *redis; /* NULL if none is configured */
    struct sf_timer ask_timer;
    bool asking;
    size_t asked_for;
    int64_t next_token_ms;
    int64_t clock_offset_us; /* at most the server's clock minus ours */
    int64_t pledge_end_us;   /* by our clock, no earlier than by the server's */
};

static double shard_count(const struct sf_fleet_budget *fleet)
{
    return (double)(fleet->shards_told ? fleet->shards_told : fleet->shards_heard);
}

/* Anything but a sharing shard only probes: it wants nothing, and pledges nothing. */
static void ask(void *user)
{
    struct sf_fleet_budget *fleet = user;
    bool sharing = fleet->mode == MODE_SHARING;
    if (sharing)
        fleet->pledge_end_us = sf_now_us() + PLEDGE_MS * 1000LL;
    fleet->asking = true;
    fleet->asked_for = sharing ? (size_t)sf_min((int64_t)fleet->wanted, MOST_WANTED) : 0;

    /* The pledge's end is sent as a time, so a command that runs late cannot prolong it. */
    int64_t pledge_end_us = sharing ? fleet->pledge_end_us + fleet->clock_offset_us : 0;
    char *qps = sf_format("%.0fe-9", fleet->qps * 1e9); /* no decimal point, in any locale */
    sf_redis_send(fleet->redis,
                  (const char *const[]){
                      "EVAL", script, "1", fleet->key, qps, sf_decimal(fleet->burst).text,
                      sf_decimal((int64_t)fleet->shards_told).text, fleet->process.text,
                      fleet->shard, sf_decimal((int64_t)fleet->asked_for).text,
                      sf_decimal(pledge_end_us).text, sf_decimal(PLEDGE_MS * 1000LL).text, NULL});
    free(qps);
}

static void schedule(struct sf_fleet_budget *fleet)
{
    bool waits_for_own = fleet->mode == MODE_DEGRADED && fleet->wanted > 0;
    sf_timer_at(&fleet->own_timer, waits_for_own ? sf_bucket_ready_ms(&fleet->own) : SF_NEVER);
    if (fleet->mode != MODE_SHARING || fleet->asking)
        return;
    int64_t heartbeat_ms = fleet->pledge_end_us / 1000 - PLEDGE_MS + HEARTBEAT_MS;
    sf_timer_at(&fleet->ask_timer,
                fleet->wanted > 0 ? sf_min(fleet->next_token_ms, heartbeat_ms) : heartbeat_ms);
}

static void degrade(struct sf_fleet_budget *fleet, sf_status code, const char *why)
{
    /* An outage that began as a timeout can turn out to be a mistake that only a person can mend.
     */
    bool needs_person = code != SF_ETIMEOUT && code != SF_EUNREACHABLE;
    if (fleet->mode == MODE_DEGRADED) {
        if (needs_person && !fleet->told_person)
            SF_WARN("Redis answers, but cannot be used", "reason", why, "redis",
                    fleet->url.address);
        fleet->told_person = fleet->told_person || needs_person;
        return;
    }
    fleet->told_person = needs_person;
    fleet->mode = MODE_DEGRADED;
    double shards = shard_count(fleet);
    fleet->own = sf_bucket_empty(fleet->qps / shards, (double)fleet->burst / shards,
                                 sf_max(sf_now_us(), fleet->pledge_end_us));
    SF_WARN("the fleet's API budget is degraded: this shard takes an equal part", "reason", why,
            "redis", fleet->url.address);
}

static void take_grant(struct sf_fleet_budget *fleet, const int64_t *numbers)
{
    int64_t now_ms = sf_now_ms();
    if (fleet->mode == MODE_DEGRADED)
        SF_INFO("the fleet's API budget has recovered", "redis", fleet->url.address);
    fleet->mode = MODE_SHARING;
    fleet->shards_heard = (size_t)sf_max(1, numbers[REPLY_SHARDS]);
    fleet->clock_offset_us = sf_min(sf_max(numbers[REPLY_CLOCK_US], 0), SF_NEVER) - sf_now_us();

    size_t granted = (size_t)sf_min(sf_max(numbers[REPLY_GRANTED], 0), (int64_t)fleet->asked_for);
    int64_t wait_ms = sf_max(numbers[REPLY_WAIT_US] / 1000 + 1, LEAST_WAIT_MS);
    fleet->next_token_ms = granted < fleet->asked_for ? now_ms + wait_ms : now_ms;
    if (granted > 0) {
        fleet->in_hand = granted;
        fleet->ready(fleet->user);
        fleet->in_hand = 0; /* kept for later, they would add to the fleet's burst */
    }
}

static void on_reply(void *user, const struct sf_redis_reply *reply)
{
    struct sf_fleet_budget *fleet = user;
    if (reply->err.code == SF_OK && reply->count == REPLY_SIZE) {
        take_grant(fleet, reply->numbers);
    } else {
        degrade(fleet, reply->err.code,
                reply->err.code ? reply->err.message : "its reply made no sense");
        sf_timer_after(&fleet->ask_timer, sf_jitter_ms(PROBE_PERIOD_MS, 0.5));
    }
    fleet->asking = false;
    schedule(fleet);
}

/* The server counts arrivals. The first requests of a burst open connections and so come late,
 * close to the tokens that followed them. Room is left for that, up to a tenth of the burst. */
static int64_t usable_burst(const struct sf_budget_options *options)
{
    double burst = (double)options->burst;
    return options->burst - (int64_t)fmin(options->qps * TRANSIT_MS / 1000, burst / 10);
}

sf_status sf_fleet_budget_new(struct sf_loop *loop, const struct sf_budget_options *options,
                              void (*ready)(void *user), void *user, struct sf_fleet_budget **fleet,
                              struct sf_error *err)
{
    struct sf_redis_url url = {0};
    if (!sf_is_empty(options->redis_url) && sf_redis_url_parse(options->redis_url, &url, err))
        return SF_EINVAL;

    struct sf_fleet_budget *made = *fleet = SF_NEW(struct sf_fleet_budget);
    *made = (struct sf_fleet_budget){
        .qps = options->qps,
        .burst = usable_burst(options),
        .key = sf_format("shardfleet:budget:%s", options->fleet ? options->fleet : ""),
        .process = sf_decimal((int64_t)(sf_random() >> 1)),
        .ready = ready,
        .user = user,
        .shards_heard = 1,
        .url = url,
    };
    made->shard = sf_strdup(options->shard ? options->shard : made->process.text);
    sf_timer_init(&made->own_timer, loop, ready, user);
    sf_timer_init(&made->ask_timer, loop, ask, made);
    if (url.address) {
        made->redis =
            sf_redis_new(loop, &(struct sf_redis_options){&made->url, TIMEOUT_MS, on_reply, made});
        ask(made);
    } else {
        degrade(made, SF_EINVAL, "--redis-url is not set");
    }
    return SF_OK;
}

void sf_fleet_budget_free(struct sf_fleet_budget *fleet)
{
    if (!fleet)
        return;
    sf_redis_free(fleet->redis);
    sf_timer_stop(&fleet->own_timer);
    sf_timer_stop(&fleet->ask_timer);
    sf_redis_url_free(&fleet->url);
    free(fleet->key);
    free(fleet->shard);
    free(fleet);
}

void sf_fleet_budget_set_shard(struct sf_fleet_budget *fleet, const char *shard)
{
    free(fleet->shard);
    fleet->shard = sf_strdup(shard);
}

void sf_fleet_budget_set_shards(struct sf_fleet_budget *fleet, size_t count)
{
    fleet->shards_told = count > 0 ? count : 1;
    double shards = shard_count(fleet);
    if (fleet->mode == MODE_DEGRADED)
        sf_bucket_resize(&fleet->own, fleet->qps / shards, (double)fleet->burst / shards,
                         sf_now_us());
    schedule(fleet);
}

void sf_fleet_budget_want(struct sf_fleet_budget *fleet, size_t count)
{
    fleet->wanted = count;
    schedule(fleet);
}

bool sf_fleet_budget_take(struct sf_fleet_budget *fleet)
{
    if (fleet->mode == MODE_DEGRADED)
        return sf_bucket_take(&fleet->own, sf_now_us());
    if (fleet->in_hand == 0)
        return false;
    fleet->in_hand--;
    return true;
}

double sf_fleet_budget_qps(const struct sf_fleet_budget *fleet)
{
    return fleet->mode == MODE_DEGRADED ? fleet->own.rate : fleet->qps;
}

bool sf_fleet_budget_is_degraded(const struct sf_fleet_budget *fleet)
{
    return fleet->mode == MODE_DEGRADED;
}

const char *sf_fleet_budget_address(const struct sf_fleet_budget *fleet)
{
    return fleet->url.address;
}
