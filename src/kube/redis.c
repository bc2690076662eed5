/* hiredis writes and reads the protocol. libcurl carries it, because the hiredis that systems ship
 * has no TLS. */
#include "kube/redis.h"

#include "base/alloc.h"
#include "base/loop.h"

#include <assert.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <poll.h>

enum {
    CONNECT_TIMEOUT_MS = 2000,
    MAX_REPLY_SIZE = 64 * 1024,
};

struct command {
    char *bytes;
    size_t size;
};

struct sf_redis {
    struct sf_redis_options options;
    struct sf_loop *loop;
    ev_async replied;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct command command;
    struct sf_redis_reply reply;
    bool stopping;

    /* The thread's; both are NULL while there is no connection. */
    CURL *curl;
    redisReader *reader;
    char curl_error[CURL_ERROR_SIZE];
};

static struct command format_command(const char *const *words)
{
    int count = 0;
    while (words[count])
        count++;
    struct command command = {0};
    long long size = redisFormatCommandArgv(&command.bytes, count, (const char **)words, NULL);
    if (size < 0)
        abort(); /* out of memory */
    command.size = (size_t)size;
    return command;
}

/* The connection, on its thread */

static sf_status wait_until_ready(struct sf_redis *redis, CURLcode code, short events,
                                  int64_t deadline_ms, struct sf_error *err)
{
    if (code != CURLE_AGAIN)
        return sf_fail(err, SF_EUNREACHABLE, "the connection was closed");
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(redis->curl, CURLINFO_ACTIVESOCKET, &socket);
    if (socket == CURL_SOCKET_BAD)
        return sf_fail(err, SF_EUNREACHABLE, "the connection was closed");
    int64_t left_ms = deadline_ms - sf_now_ms();
    if (left_ms <= 0 || poll(&(struct pollfd){socket, events}, 1, (int)left_ms) == 0)
        return sf_fail(err, SF_ETIMEOUT, "no reply within %s",
                       sf_duration_text(redis->options.timeout_ms).text);
    return SF_OK;
}

static sf_status write_command(struct sf_redis *redis, struct command command, int64_t deadline_ms,
                               struct sf_error *err)
{
    for (size_t done = 0; done < command.size;) {
        size_t sent = 0;
        CURLcode code =
            curl_easy_send(redis->curl, command.bytes + done, command.size - done, &sent);
        if (code != CURLE_OK && wait_until_ready(redis, code, POLLOUT, deadline_ms, err) != SF_OK)
            return err->code;
        done += sent;
    }
    return SF_OK;
}

static redisReply *read_reply(struct sf_redis *redis, int64_t deadline_ms, struct sf_error *err)
{
    void *reply = NULL;
    for (size_t total = 0; !reply;) {
        char bytes[1024];
        size_t size = 0;
        CURLcode code = curl_easy_recv(redis->curl, bytes, sizeof bytes, &size);
        total += size;
        if (size == 0) {
            if (wait_until_ready(redis, code, POLLIN, deadline_ms, err) != SF_OK)
                return NULL;
        } else if (total > MAX_REPLY_SIZE || redisReaderFeed(redis->reader, bytes, size) ||
                   redisReaderGetReply(redis->reader, &reply)) {
            sf_fail(err, SF_ESERVER, "it does not answer as Redis does; check the port and scheme");
            return NULL;
        }
    }
    return reply;
}

/* Returns NULL, and fills `err`, unless the server replied. */
static redisReply *exchange(struct sf_redis *redis, struct command command, struct sf_error *err)
{
    int64_t deadline_ms = sf_now_ms() + redis->options.timeout_ms;
    if (write_command(redis, command, deadline_ms, err) != SF_OK)
        return NULL;
    return read_reply(redis, deadline_ms, err);
}

/* Says `refusal` in place of the server's words, which can repeat the command's arguments. */
static sf_status insist(struct sf_redis *redis, const char *const *words, const char *refusal,
                        struct sf_error *err)
{
    struct command command = format_command(words);
    redisReply *reply = exchange(redis, command, err);
    redisFreeCommand(command.bytes);
    if (!reply)
        return err->code;
    bool accepted = reply->type == REDIS_REPLY_STATUS;
    freeReplyObject(reply);
    return accepted ? SF_OK : sf_fail(err, SF_EUNAUTHORIZED, "%s; check --redis-url", refusal);
}

static sf_status log_in(struct sf_redis *redis, struct sf_error *err)
{
    const struct sf_redis_url *url = redis->options.url;
    const char *as_user[] = {"AUTH", url->user, url->password, NULL};
    const char *as_default[] = {"AUTH", url->password, NULL};
    const char *select[] = {"SELECT", url->database, NULL};
    if (url->password &&
        insist(redis, url->user ? as_user : as_default, "it refused the password", err) != SF_OK)
        return err->code;
    return url->database ? insist(redis, select, "it refused the database", err) : SF_OK;
}

static int close_on_exec(void *user, curl_socket_t socket, curlsocktype purpose)
{
    (void)user, (void)purpose;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

static sf_status open_connection(struct sf_redis *redis, struct sf_error *err)
{
    const struct sf_redis_url *url = redis->options.url;
    CURL *curl = redis->curl = curl_easy_init();
    redis->reader = redisReaderCreate();
    char *endpoint = sf_format("%s://%s", url->tls ? "https" : "http", url->address);
    curl_easy_setopt(curl, CURLOPT_URL, endpoint);
    free(endpoint);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* HTTPS_PROXY is not meant for Redis */
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, redis->curl_error);
    curl_easy_setopt(curl, CURLOPT_SSL_ENABLE_ALPN, 0L);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, url->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, url->key_file);
    if (url->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, url->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }

    CURLcode code = curl_easy_perform(curl);
    if (code == CURLE_OK)
        return log_in(redis, err);
    const char *cause = redis->curl_error[0] ? redis->curl_error : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return sf_fail(err, SF_EUNAUTHORIZED, "%s; add ?ca=FILE to --redis-url", cause);
    return sf_fail(err, SF_EUNREACHABLE, "%s", cause);
}

static void close_connection(struct sf_redis *redis)
{
    if (!redis->curl)
        return;
    curl_easy_cleanup(redis->curl);
    redisReaderFree(redis->reader);
    redis->curl = NULL;
    redis->reader = NULL;
}

static void take_numbers(const redisReply *raw, struct sf_redis_reply *reply)
{
    if (raw->type == REDIS_REPLY_ERROR) {
        sf_fail(&reply->err, SF_ESERVER, "%.200s", raw->str);
        return;
    }
    size_t count = raw->type == REDIS_REPLY_ARRAY ? raw->elements : 0;
    for (size_t i = 0; i < count && i < SF_REDIS_MAX_NUMBERS; i++) {
        if (raw->element[i]->type == REDIS_REPLY_INTEGER)
            reply->numbers[reply->count++] = raw->element[i]->integer;
    }
}

static struct sf_redis_reply perform(struct sf_redis *redis, struct command command)
{
    struct sf_redis_reply reply = {0};
    if (redis->curl || open_connection(redis, &reply.err) == SF_OK) {
        redisReply *raw = exchange(redis, command, &reply.err);
        if (raw)
            take_numbers(raw, &reply);
        freeReplyObject(raw);
    }
    /* Even after a refusal: READONLY means that the name now leads to another server. */
    if (reply.err.code != SF_OK)
        close_connection(redis);
    return reply;
}

static void *run_thread(void *user)
{
    struct sf_redis *redis = user;
    pthread_mutex_lock(&redis->lock);
    while (!redis->stopping) {
        struct command command = redis->command;
        if (!command.bytes) {
            pthread_cond_wait(&redis->wake, &redis->lock);
            continue;
        }
        pthread_mutex_unlock(&redis->lock);
        struct sf_redis_reply reply = perform(redis, command);
        pthread_mutex_lock(&redis->lock);
        redisFreeCommand(command.bytes);
        redis->command = (struct command){0};
        redis->reply = reply;
        ev_async_send(sf_loop_ev(redis->loop), &redis->replied);
    }
    pthread_mutex_unlock(&redis->lock);
    close_connection(redis);
    return NULL;
}

/* The loop's side */

static void on_replied(struct ev_loop *ev, ev_async *watcher, int events)
{
    (void)ev, (void)events;
    struct sf_redis *redis = SF_CONTAINER_OF(watcher, struct sf_redis, replied);
    pthread_mutex_lock(&redis->lock);
    struct sf_redis_reply reply = redis->reply;
    pthread_mutex_unlock(&redis->lock);
    redis->options.done(redis->options.user, &reply);
}

struct sf_redis *sf_redis_new(struct sf_loop *loop, const struct sf_redis_options *options)
{
    struct sf_redis *redis = SF_NEW(struct sf_redis);
    redis->options = *options;
    redis->loop = loop;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_mutex_init(&redis->lock, NULL);
    pthread_cond_init(&redis->wake, NULL);
    ev_async_init(&redis->replied, on_replied);
    ev_async_start(sf_loop_ev(loop), &redis->replied);
    redis->thread = sf_thread_start("sf-redis", run_thread, redis);
    return redis;
}

void sf_redis_free(struct sf_redis *redis)
{
    if (!redis)
        return;
    pthread_mutex_lock(&redis->lock);
    redis->stopping = true;
    pthread_cond_signal(&redis->wake);
    pthread_mutex_unlock(&redis->lock);
    pthread_join(redis->thread, NULL);

    ev_async_stop(sf_loop_ev(redis->loop), &redis->replied);
    redisFreeCommand(redis->command.bytes);
    pthread_cond_destroy(&redis->wake);
    pthread_mutex_destroy(&redis->lock);
    free(redis);
}

void sf_redis_send(struct sf_redis *redis, const char *const *words)
{
    pthread_mutex_lock(&redis->lock);
    assert(!redis->command.bytes);
    redis->command = format_command(words);
    pthread_cond_signal(&redis->wake);
    pthread_mutex_unlock(&redis->lock);
}
