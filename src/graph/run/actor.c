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
 *
 * An only lane may fire its followers' nodes too (groups.c), provided that they have all passed
 * what it has: they then have no work, and can get none but through it. It moves their cursors from
 * the last back to its own, and each actor reads the cursor before it ahead of its own. So none of
 * them ever sees those steps as work.
 */
#include "graph/run/run.h"

#define NO_STEP UINT64_MAX

/* About what it costs to move a stride between cores: for each step, and for its bytes. */
enum { MOVE_NANOSECONDS = 10, BYTES_A_NANOSECOND = 16 };
#define LONGEST_PATIENCE (100 * TQ_MICROSECOND)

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

static uint64_t passed_by(const tq_actor *actor) {
    return atomic_load_explicit(&actor->passed, memory_order_acquire);
}

/* The first step that has not reached this actor. */
static uint64_t arrived(const tq_actor *actor) {
    uint64_t end = TQ_LOAD_RELAXED(actor->flow->end);
    if (!actor->before)
        return end;
    uint64_t passed = passed_by(actor->before);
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

static void claim(tq_lane *lane, uint64_t claimed, uint64_t window) {
    tq_actor *actor = lane->actor;
    uint64_t there = arrived(actor), passed = passed_by(actor), step = TQ_MAX(claimed, passed);
    uint64_t stride = tq_flow_stride(actor->flow, window);
    uint64_t end = TQ_MIN(step + TQ_MIN(stride, lane->quota), there);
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

static bool is_due_for_costing(const tq_lane *lane) {
    return lane->period != TQ_LOAD_RELAXED(lane->actor->flow->period);
}

static bool fire(tq_lane *lane, uint64_t limit, const tq_actor *last) {
    tq_actor *actor = lane->actor;
    uint64_t first = lane->next;
    if (first >= limit)
        return true;
    /* A blocking lane passes on each step at once, since the next may be long in coming. */
    if (lane->task.blocking || actor->flow->plan->single_step)
        return tq_lane_fire(lane, limit, last->stage.end);
    tq_time start = tq_now();
    bool goes_on = tq_lane_fire(lane, limit, last->stage.end);
    if (lane->next == first)
        return goes_on;
    tq_time elapsed = tq_now() - start;
    tq_lane_note_time(lane, lane->next - first, elapsed);
    if (last == actor && is_due_for_costing(lane)) {
        lane->period = TQ_LOAD_RELAXED(actor->flow->period);
        tq_actor_note_cost(actor, lane->next - first, elapsed);
    }
    return goes_on;
}

/*
 * If the next task is at work on another core, that core would get these steps and all their cache
 * misses. A wait that is no longer than those would take may keep the steps here.
 */
static void await_successor(const tq_actor *last, uint64_t steps) {
    const tq_actor *after = last->after;
    const tq_task *next = after ? &after->lanes->task : &last->flow->retirer.task;
    if (!tq_task_is_running(next) || next->blocking || (after && after->lane_count > 1))
        return;

    tq_time cost = (tq_time)(steps * (MOVE_NANOSECONDS +
                                      TQ_LOAD_RELAXED(last->flow->weight) / BYTES_A_NANOSECOND));
    for (tq_time until = tq_now() + TQ_MIN(cost, LONGEST_PATIENCE);
         tq_task_is_running(next) && tq_now() < until;)
        tq_relax();
}

/* The last actor whose nodes the lane fires now; NULL if its followers should catch up first. */
static tq_actor *last_of_group(tq_lane *lane) {
    tq_actor *actor = lane->actor, *last = actor + TQ_LOAD_RELAXED(actor->followers);
    if (last == actor || lane->next == lane->end || is_due_for_costing(lane))
        return actor;
    bool caught_up = true;
    for (const tq_actor *follower = last; follower > actor; follower--)
        caught_up &= passed_by(follower) == lane->next;
    if (caught_up)
        return last;
    lane->retired = actor->flow->retired;
    return lane->retired < lane->next ? NULL : actor;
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
    uint64_t window = tq_flow_window(actor->flow);
    claim(lane, 0, window);
    uint64_t first = lane->next;
    tq_actor *last = last_of_group(lane);
    if (!last) {
        act_on(lane, MORE_ONCE_RETIRED, &lane->bystander);
        return;
    }
    bool goes_on = fire(lane, lane->end, last);
    if (lane->next > first) {
        if (!lane->task.blocking)
            await_successor(last, lane->next - first);
        for (size_t i = (size_t)(last - actor) + 1; i-- > 0;)
            atomic_store_explicit(&actor[i].passed, lane->next, memory_order_release);
        pass_on(last);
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
        claim(lane, actor->claimed, window);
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
    bool moved = passed > TQ_LOAD_RELAXED(actor->passed);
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
    bool goes_on = fire(lane, TQ_MIN(lane->end, allowed), actor);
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
