/*
 * An actor's lanes claim runs of steps, fire them, and pass them on.
 *
 * With one lane, its task is the only writer and there is no lock. With several, the actor's lock
 * guards `claimed`, the stack of idle lanes and each lane's first unfinished step, and `passed` is
 * the least of those. A lane goes idle only after it has read the cursor before it under that lock,
 * and an offer takes the lock after that cursor moves, so no step is left unclaimed.
 *
 * A lane passes its steps on by handing over its core, and leaves the rest of its work to be
 * stolen. So a run of steps stays in one cache from the first actor to the retirer.
 */
#include "graph/run/run.h"

#define NO_STEP UINT64_MAX

/* A run this short reads the clock only now and then. */
enum { SHORT_RUN = 4, SHORT_RUNS_PER_TIMING = 8 };

void tq_actor_offer(tq_actor *actor, void (*wake)(tq_task *task)) {
    tq_lane *lane = actor->lanes;
    if (actor->lane_count > 1) {
        pthread_mutex_lock(&actor->lock);
        if ((lane = actor->idle)) {
            actor->idle = lane->next_idle;
            lane->is_idle = false;
        }
        pthread_mutex_unlock(&actor->lock);
    }
    if (lane)
        wake(&lane->task);
}

static void offer_to_any_worker(tq_waker *waker) {
    tq_actor_offer(TQ_CONTAINER_OF(waker, tq_actor, waker), tq_task_wake);
}

/* The first step that has not reached this actor. */
static uint64_t arrived(const tq_actor *actor) {
    uint64_t end = TQ_LOAD(actor->flow->end);
    if (!actor->before)
        return end;
    uint64_t passed = atomic_load_explicit(&actor->before->passed, memory_order_acquire);
    return TQ_MIN(passed, end);
}

/* The first step outside the window. The retirer's line is read only if `wanted` may be. */
static uint64_t window_end(tq_lane *lane, uint64_t window, uint64_t wanted) {
    if (wanted > lane->retired + window)
        lane->retired = lane->actor->flow->retired;
    return lane->retired + window;
}

typedef enum outlook { NOTHING_MORE, MORE_NOW, MORE_ONCE_RETIRED } outlook;

static outlook outlook_from(tq_lane *lane, uint64_t step, uint64_t window) {
    if (step >= arrived(lane->actor))
        return NOTHING_MORE;
    return step < window_end(lane, window, step + 1) ? MORE_NOW : MORE_ONCE_RETIRED;
}

static void claim_from(tq_lane *lane, uint64_t step, uint64_t window) {
    uint64_t end = step + tq_lane_stride(lane, window), there = arrived(lane->actor);
    end = TQ_MIN(end, there);
    uint64_t allowed = window_end(lane, window, end);
    lane->next = step;
    lane->end = TQ_MAX(step, TQ_MIN(end, allowed));
}

static void act_on(tq_lane *lane, outlook ahead, tq_bystander *bystander) {
    if (ahead == MORE_NOW)
        tq_wake(bystander->waker);
    else if (ahead == MORE_ONCE_RETIRED)
        tq_await_retirement(lane->actor->flow, bystander, lane->retired);
}

static void pass_on(tq_actor *actor) {
    if (actor->after)
        tq_actor_offer(actor->after, tq_task_hand_over);
    else
        tq_task_hand_over(&actor->flow->retirer.task);
}

static bool fire(tq_lane *lane, uint64_t limit) {
    uint64_t first = lane->next;
    if (first >= limit)
        return true;
    bool timed = !lane->task.blocking && lane->actor->flow->frame_mask > 0 &&
                 (limit - first > SHORT_RUN || lane->quota <= SHORT_RUN ||
                  ++lane->untimed % SHORT_RUNS_PER_TIMING == 0);
    tq_time start = timed ? tq_now() : 0;
    bool goes_on = tq_lane_fire(lane, limit);
    if (timed && lane->next > first)
        tq_lane_note_time(lane, lane->next - first, tq_now() - start);
    return goes_on;
}

/* Sequentially consistent with the start of this run: see is_quiet in closing.c. */
static bool leaves(tq_lane *lane) {
    tq_flow *flow = lane->actor->flow;
    if (TQ_LIKELY(!flow->is_closing))
        return false;
    if (!atomic_exchange(&lane->has_left, true))
        tq_task_wake(&flow->retirer.task);
    return true;
}

static void run_only_lane(tq_task *task) {
    tq_lane *lane = TQ_CONTAINER_OF(task, tq_lane, task);
    tq_actor *actor = lane->actor;
    if (leaves(lane))
        return;
    uint64_t window = tq_flow_window(actor->flow), first = lane->next;
    claim_from(lane, first, window);
    bool goes_on = fire(lane, lane->end);
    if (lane->next > first) {
        atomic_store_explicit(&actor->passed, lane->next, memory_order_release);
        pass_on(actor);
    }
    if (goes_on)
        act_on(lane, outlook_from(lane, lane->next, window), &lane->bystander);
}

static void go_idle(tq_lane *lane) {
    lane->is_idle = true;
    lane->next_idle = lane->actor->idle;
    lane->actor->idle = lane;
}

/* False if the lane has nothing to do. It brings in another lane if it leaves steps unclaimed. */
static bool claim_among_others(tq_lane *lane, uint64_t window) {
    tq_actor *actor = lane->actor;
    outlook ahead = NOTHING_MORE;
    pthread_mutex_lock(&actor->lock);
    while (!lane->is_idle && lane->next == lane->end) {
        claim_from(lane, actor->claimed, window);
        actor->claimed = lane->end;
        ahead = outlook_from(lane, actor->claimed, window);
        if (lane->next < lane->end)
            lane->unfinished = lane->next;
        else if (ahead != MORE_NOW)
            go_idle(lane);
    }
    pthread_mutex_unlock(&actor->lock);
    act_on(lane, ahead, &actor->bystander);
    return lane->next < lane->end;
}

/* Returns what the lane should do next, if it has finished its claim. */
static outlook report_among_others(tq_lane *lane, uint64_t window) {
    tq_actor *actor = lane->actor;
    pthread_mutex_lock(&actor->lock);
    lane->unfinished = lane->next < lane->end ? lane->next : NO_STEP;
    uint64_t passed = actor->claimed;
    for (unsigned i = 0; i < actor->lane_count; i++)
        passed = TQ_MIN(passed, actor->lanes[i].unfinished);
    bool moved = passed > TQ_LOAD(actor->passed);
    atomic_store_explicit(&actor->passed, passed, memory_order_release);
    outlook ahead = NOTHING_MORE;
    if (lane->next == lane->end) {
        ahead = outlook_from(lane, actor->claimed, window);
        go_idle(lane);
    }
    pthread_mutex_unlock(&actor->lock);
    if (moved)
        pass_on(actor);
    return ahead;
}

static void run_one_of_lanes(tq_task *task) {
    tq_lane *lane = TQ_CONTAINER_OF(task, tq_lane, task);
    tq_actor *actor = lane->actor;
    if (leaves(lane))
        return;
    uint64_t window = tq_flow_window(actor->flow);
    if (lane->next == lane->end && !claim_among_others(lane, window))
        return;
    /* The window may have shrunk since the claim. */
    uint64_t allowed = window_end(lane, window, lane->end);
    bool goes_on = fire(lane, TQ_MIN(lane->end, allowed));
    act_on(lane, report_among_others(lane, window), &actor->bystander);
    if (goes_on && lane->next < lane->end)
        act_on(lane, outlook_from(lane, lane->next, window), &lane->bystander);
}

void tq_actor_init(tq_actor *actor, tq_flow *flow, size_t index, tq_lane *lanes,
                   unsigned lane_count) {
    *actor = (tq_actor){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                        .flow = flow,
                        .stage = flow->plan->stages.items[index],
                        .before = index > 0 ? actor - 1 : NULL,
                        .after = index + 1 < flow->plan->stages.count ? actor + 1 : NULL,
                        .lanes = lanes,
                        .lane_count = lane_count,
                        .waker = {offer_to_any_worker},
                        .bystander.waker = &actor->waker};
    for (tq_lane *lane = lanes; lane < lanes + lane_count; lane++) {
        *lane = (tq_lane){.actor = actor,
                          .quota = 1,
                          .bystander.waker = &lane->task.waker,
                          .unfinished = NO_STEP};
        tq_task_init(&lane->task, flow->run->sched,
                     lane_count > 1 ? run_one_of_lanes : run_only_lane, actor->stage.blocking);
        go_idle(lane);
    }
}
