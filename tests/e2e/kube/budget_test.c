/* Budgets on one loop, each standing for a shard, against a real redis-server.
 *
 * A fleet's bucket starts empty, so a fleet that is always hungry may never get ahead of QPS x time
 * at all. With a large burst, any bucket that wrongly starts full then shows at once. */
#include "base/loop.h"
#include "base/metrics.h"
#include "kube/budget.h"
#include "support/e2e.h"

#include <fcntl.h>
#include <unistd.h>

#define PASSWORD "p@ss-hunter2"
#define ENCODED_PASSWORD "p%40ss-hunter2"
#define DEGRADED "budget is degraded"
#define RECOVERED "budget has recovered"

enum {
    QPS = 120,
    BURST = 3000,
    BACKLOG = 16,
};

static struct {
    struct sf_loop *loop;
    const char *log;
    int real_stderr;
    int64_t start_us;
    int granted;
    double worst_excess; /* over QPS x time */
} world;

struct shard {
    struct sf_budget *budget;
    struct request {
        struct shard *shard;
        struct sf_ticket *ticket;
    } requests[BACKLOG];
    int granted;
};

static void end_world(void *unused)
{
    (void)unused;
    sf_loop_free(world.loop);
    dup2(world.real_stderr, STDERR_FILENO);
    REQUIRE(!text_contains(file_read(world.log), "hunter2"));
}

static void set_up(void)
{
    world.loop = sf_loop_new();
    world.log = temp_file("log", "");
    world.real_stderr = dup(STDERR_FILENO);
    int log = open(world.log, O_WRONLY | O_APPEND | O_CLOEXEC);
    dup2(log, STDERR_FILENO);
    close(log);
    test_defer(end_world, NULL);
}

E2E_SUITE(budget, .init = set_up);

static int logged(const char *text)
{
    return text_count(file_read(world.log), text);
}

static void stop_loop(void *loop)
{
    sf_loop_stop(loop);
}

static void run_for(int64_t duration_ms)
{
    struct sf_timer timer;
    sf_timer_init(&timer, world.loop, stop_loop, world.loop);
    sf_timer_after(&timer, duration_ms);
    sf_loop_run(world.loop);
}

/* Unlike EVENTUALLY, it never sleeps: a shard whose loop stops lets its pledge lapse. */
#define RUN_UNTIL(condition)                                                                       \
    for (int64_t end_ms = sf_now_ms() + 90000; !(condition); run_for(50))                          \
    sf_now_ms() < end_ms ? (void)0 : test_fail("never: %s\n%s", #condition, file_read(world.log))

static void count_grant(struct shard *shard)
{
    shard->granted++;
    double excess = ++world.granted - QPS * (double)(sf_now_us() - world.start_us) / 1e6;
    if (excess > world.worst_excess)
        world.worst_excess = excess;
}

static void on_granted(void *user);

static void claim_until_queued(struct request *request)
{
    struct sf_claim claim = {.granted = on_granted, .user = request};
    while (!(request->ticket = sf_budget_claim(request->shard->budget, &claim)))
        count_grant(request->shard);
}

static void on_granted(void *user)
{
    struct request *request = user;
    count_grant(request->shard);
    claim_until_queued(request);
}

static struct shard *hungry(struct shard *shard, int backlog)
{
    for (int i = 0; i < backlog; i++) {
        shard->requests[i].shard = shard;
        claim_until_queued(&shard->requests[i]);
    }
    return shard;
}

static void stop_shard(void *user)
{
    struct shard *shard = user;
    for (int i = 0; i < BACKLOG; i++) {
        if (shard->requests[i].ticket)
            sf_budget_cancel(shard->budget, shard->requests[i].ticket);
    }
    sf_budget_free(shard->budget);
}

static struct shard *start_with(struct sf_budget_options options)
{
    if (!world.start_us)
        world.start_us = sf_now_us();
    struct shard *shard = test_alloc(sizeof *shard);
    struct sf_error err;
    if (sf_budget_new(world.loop, &options, &shard->budget, &err) != SF_OK)
        test_fail("%s", err.message);
    test_defer(stop_shard, shard);
    return shard;
}

/* `count` is how many shards it is told of, or 0. */
static struct shard *start_shard(const char *url, size_t count)
{
    struct shard *shard = start_with(
        (struct sf_budget_options){QPS, BURST, SF_SCOPE_FLEET, url, "fleet", unique_name("shard")});
    if (count > 0)
        sf_budget_set_shards(shard->budget, count);
    return shard;
}

static struct proc *start_redis(int port, const char *const *more)
{
    const char *const *argv = ARGV("redis-server", "--bind", "127.0.0.1", "--port",
                                   textf("%d", port), "--save", "", "--requirepass", PASSWORD);
    struct proc *redis = proc_start(&(struct proc_options){
        .argv = argv_join(argv, more), .directory = temp_dir(), .any_exit = true});
    RUN_UNTIL(proc_logged(redis, "Ready to accept connections"));
    return redis;
}

static const char *url_of(int port)
{
    return textf("redis://:%s@127.0.0.1:%d/1", ENCODED_PASSWORD, port);
}

static void await_grants(const struct shard *shard, int count)
{
    int goal = shard->granted + count;
    RUN_UNTIL(shard->granted >= goal);
}

/* Of the budget, over the next second. */
static double share_of(const struct shard *shard)
{
    int before = shard->granted;
    int64_t start_us = sf_now_us();
    run_for(1000);
    return (shard->granted - before) / (QPS * (double)(sf_now_us() - start_us) / 1e6);
}

static double metric(const char *name)
{
    struct sf_buf text = {0};
    sf_metrics_render(&text);
    return metric_in(test_keep(sf_buf_take(&text)), name);
}

static void require_within_budget(double burst)
{
    if (world.worst_excess > burst + 0.01)
        test_fail("%.1f requests ahead of QPS x time\n%s", world.worst_excess,
                  file_read(world.log));
}

Test(budget, scope_process_gives_the_burst_and_then_the_rate)
{
    struct shard *shard = start_with((struct sf_budget_options){QPS, 10, SF_SCOPE_PROCESS});
    REQUIRE(hungry(shard, BACKLOG)->granted >= 10);
    await_grants(shard, 50);
    require_within_budget(10);
    REQUIRE(logged("qps=120 burst=10 scope=process") == 1);
    REQUIRE(metric("shardfleet_budget_waiting{lane=\"urgent\"}") == BACKLOG);
}

/* Whether a request of that kind may go at once. */
static bool passes(struct shard *shard, enum sf_lane lane, const char *kind)
{
    struct sf_ticket *ticket =
        sf_budget_claim(shard->budget, &(struct sf_claim){.lane = lane, .kind = kind});
    if (ticket)
        sf_budget_cancel(shard->budget, ticket);
    return !ticket;
}

Test(budget, only_scope_kind_has_a_bucket_for_each_kind_and_none_holds_back_the_exempt)
{
    for (enum sf_budget_scope scope = SF_SCOPE_KIND; scope <= SF_SCOPE_PROCESS; scope++) {
        struct shard *shard = start_with((struct sf_budget_options){0.0001, 1, scope});
        REQUIRE(passes(shard, SF_LANE_URGENT, "pods") && !passes(shard, SF_LANE_URGENT, "pods"));
        REQUIRE(passes(shard, SF_LANE_BACKGROUND, "events") == (scope == SF_SCOPE_KIND));
        REQUIRE(passes(shard, SF_LANE_EXEMPT, "pods"));
    }
    REQUIRE(passes(start_with((struct sf_budget_options){0, 0, SF_SCOPE_FLEET}), 0, "pods"));
}

Test(budget, a_lone_busy_shard_gets_what_the_idle_leave_and_none_starves)
{
    int port = free_port();
    start_redis(port, NULL);
    struct shard *shards[5];
    for (int i = 0; i < 5; i++)
        shards[i] = start_shard(url_of(port), 5);
    hungry(shards[0], BACKLOG);
    await_grants(shards[0], 20);
    RUN_UNTIL(share_of(shards[0]) >= 0.9);

    for (int i = 1; i < 4; i++)
        hungry(shards[i], BACKLOG);
    hungry(shards[4], 2);
    RUN_UNTIL(share_of(shards[4]) >= 0.15);
    require_within_budget(0);
}

Test(budget, the_fleet_stays_within_it_as_redis_dies_comes_back_empty_and_freezes)
{
    int port = free_port();
    struct proc *redis = start_redis(port, NULL);
    struct shard *first = hungry(start_shard(url_of(port), 3), BACKLOG);
    hungry(start_shard(url_of(port), 3), BACKLOG);
    struct shard *last = hungry(start_shard(url_of(port), 3), BACKLOG);
    await_grants(first, 20);

    proc_kill(redis);
    RUN_UNTIL(logged(DEGRADED) - logged(RECOVERED) == 3);
    await_grants(last, 60); /* long enough for several probes to fail */
    REQUIRE(logged(DEGRADED) - logged(RECOVERED) == 3);
    REQUIRE(metric("shardfleet_budget_degraded") == 1);
    REQUIRE(metric("shardfleet_budget_qps") == QPS / 3.0);

    redis = start_redis(port, NULL);
    RUN_UNTIL(logged(DEGRADED) == logged(RECOVERED) && metric("shardfleet_budget_degraded") == 0);
    await_grants(first, 20);

    proc_signal(redis, SIGSTOP);
    RUN_UNTIL(logged(DEGRADED) - logged(RECOVERED) == 3);
    await_grants(last, 20);
    proc_signal(redis, SIGCONT);
    RUN_UNTIL(logged(DEGRADED) == logged(RECOVERED));
    await_grants(first, 20);
    require_within_budget(0);
}

Test(budget, the_others_leave_the_part_of_a_shard_that_alone_cannot_use_redis)
{
    int port = free_port();
    start_redis(port, NULL);
    struct shard *near = hungry(start_shard(url_of(port), 2), BACKLOG);
    struct shard *far =
        hungry(start_shard(textf("redis://:not-hunter2@127.0.0.1:%d", port), 2), BACKLOG);
    /* Nor does a pool's replica that has come to the near shard stand in for the far one. */
    sf_budget_set_shard(near->budget, "near");
    sf_budget_set_shard(start_shard(url_of(port), 2)->budget, "near");
    await_grants(near, 60);
    await_grants(far, 30);
    REQUIRE(logged("it refused the password; check --redis-url") == 1);
    require_within_budget(0);
}

Test(budget, an_idle_fleet_saves_up_the_burst_less_room_for_late_arrivals)
{
    int port = free_port();
    start_redis(port, NULL);
    struct shard *shard =
        start_with((struct sf_budget_options){QPS, 10, SF_SCOPE_FLEET, url_of(port)});
    run_for(1500);
    world.start_us = sf_now_us();
    await_grants(hungry(shard, BACKLOG), 60);
    require_within_budget(9);
}

Test(budget, without_a_ring_shards_learn_their_number_from_redis)
{
    int port = free_port();
    struct proc *redis = start_redis(port, NULL);
    struct shard *first = hungry(start_shard(url_of(port), 0), BACKLOG);
    struct shard *second = hungry(start_shard(url_of(port), 0), BACKLOG);
    RUN_UNTIL(first->granted > 20 && second->granted > 20 && logged(DEGRADED) == logged(RECOVERED));
    await_grants(second, 20);
    proc_kill(redis);
    RUN_UNTIL(metric("shardfleet_budget_qps") == QPS / 2.0);
}

Test(budget, with_no_redis_a_shard_takes_its_part_from_an_empty_bucket)
{
    struct shard *shard = hungry(start_shard(NULL, 4), BACKLOG);
    await_grants(shard, 15);
    REQUIRE(shard->granted <= QPS / 4.0 * (double)(sf_now_us() - world.start_us) / 1e6 + 1);
    REQUIRE(logged("--redis-url is not set") == 1);
}

Test(budget, tls_checks_the_server_and_presents_a_certificate)
{
    const char *directory = temp_dir();
    const char *cert = textf("%s/tls.crt", directory);
    const char *key = textf("%s/tls.key", directory);
    RUN_OK("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
           "-nodes", "-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
           "-out", cert);
    int port = free_port();
    struct proc *redis =
        start_redis(0, ARGV("--tls-port", textf("%d", port), "--tls-cert-file", cert,
                            "--tls-key-file", key, "--tls-ca-cert-file", cert));
    const char *url = textf("rediss://default:%s@127.0.0.1:%d", ENCODED_PASSWORD, port);

    struct shard *shard = start_shard(textf("%s?ca=%s&cert=%s&key=%s", url, cert, cert, key), 1);
    await_grants(hungry(shard, BACKLOG), 30);
    RUN_UNTIL(metric("shardfleet_budget_degraded") == 0);

    /* The mistake is reported even though the first failure is a timeout. */
    proc_signal(redis, SIGSTOP);
    start_shard(url, 1);
    RUN_UNTIL(logged(DEGRADED) - logged(RECOVERED) == 2);
    proc_signal(redis, SIGCONT);
    RUN_UNTIL(logged("add ?ca=FILE to --redis-url") == 1);
}

Test(budget, a_real_shard_takes_redis_from_its_environment_and_works_on_without_it)
{
    int port = free_port();
    int metrics = free_port();
    struct proc *redis = start_redis(port, NULL);
    struct proc *shard = proc_start(&(struct proc_options){
        ARGV(binary_path("tests/probe"), "--namespace", test_namespace(),
             "--leader-election-namespace", test_namespace(), "--kube-api-budget-scope=fleet",
             "--log-level=debug", "--metrics-bind-address", textf("127.0.0.1:%d", metrics)),
        ARGV(textf("SHARDFLEET_REDIS_URL=%s", url_of(port)))});
    const char *widget = create_widget(test_namespace(), "before", NULL, NULL);
    EVENTUALLY(api_field_is(widget, "/status/observedGeneration", "1"));
    EVENTUALLY(metric_value(metrics, "shardfleet_budget_degraded") == 0);

    proc_kill(redis);
    widget = create_widget(test_namespace(), "after", NULL, NULL);
    EVENTUALLY(api_field_is(widget, "/status/observedGeneration", "1"));
    REQUIRE(metric_value(metrics, "shardfleet_budget_degraded") == 1);
    REQUIRE(proc_logged(shard, "scope=fleet") && !proc_logged(shard, "hunter2"));
}

static void note_grant(void *granted)
{
    *(bool *)granted = true;
}

Test(budget, background_writes_leave_the_burst_to_urgent_calls_and_go_after_them)
{
    struct sf_budget *budget;
    struct sf_budget_options options = {.qps = 0.001, .burst = 100, .scope = SF_SCOPE_PROCESS};
    cr_assert_eq(sf_budget_new(world.loop, &options, &budget, NULL), SF_OK);
    bool granted = false;
    struct sf_claim claim = {SF_LANE_URGENT, .granted = note_grant, .user = &granted};
    for (int i = 0; i < 20; i++)
        cr_assert_null(sf_budget_claim(budget, &claim));

    int64_t last_urgent_ms = sf_now_ms();
    cr_assert_null(sf_budget_claim(budget, &claim));
    claim.lane = SF_LANE_BACKGROUND;
    if (sf_budget_claim(budget, &claim))
        RUN_UNTIL(*(bool *)claim.user);
    cr_assert_geq(sf_now_ms() - last_urgent_ms, 250);
    sf_budget_free(budget);
}
