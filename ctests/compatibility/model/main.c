/* usage: model PAPI_LIBDIR OUR_LIBDIR FIRST_SEED SEQUENCES
 *
 * Makes the same random calls on PAPI and on our library, each in a process of its own, and compares
 * what they return and the state that they leave. A difference that known.c does not explain is shrunk
 * and printed. MODEL_PAPI_PRELOAD and MODEL_OUR_PRELOAD are each side's LD_PRELOAD, and
 * MODEL_MOST_REPORTS (1) is the number of kinds of difference after which the run ends. */
#include "machine.h"
#include "model.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALLS_PER_SEQUENCE = 150, MOST_RULES = 100, EXIT_USAGE = 2 };

struct player {
    int socket, patience_ms;
    pid_t process; /* That of the present sequence, or 0. */
    bool hung;
};

/* A call that PAPI is slow in only ends its sequence. One of ours fails the test. */
static struct player papi = {.patience_ms = 2000}, ours = {.patience_ms = 120000};

struct sequence {
    struct call calls[CALLS_PER_SEQUENCE];
    int length;
};

struct tally {
    long calls, crashes, hangs, numbers, exact_numbers, unrepeatable;
    long successes[OPERATIONS], deaths[OPERATIONS], explained[MOST_RULES];
};

static void start_player(struct player *player, const char *libdir, const char *preload_variable)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        const char *preload = getenv(preload_variable);
        setenv("LD_PRELOAD", preload ? preload : "", 1);
        setenv("LD_LIBRARY_PATH", libdir, 1);
        setenv("TEST_LIBDIR", libdir, 1);
        CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
        CHECK(dup2(ends[1], STDIN_FILENO) >= 0 && dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO) >= 0);
        execl("/proc/self/exe", "model", "--play", NULL);
        fail(__FILE__, __LINE__, "a player cannot be started: %m");
    }
    close(ends[1]);
    player->socket = ends[0];
}

static struct outcome receive_from(struct player *player)
{
    struct outcome outcome;
    CHECK_EQ(recv(player->socket, &outcome, sizeof outcome, 0), sizeof outcome);
    if (outcome.died)
        player->process = 0;
    return outcome;
}

static void end_sequence(struct player *player)
{
    if (player->process)
        kill(player->process, SIGKILL);
    while (player->process)
        receive_from(player);
}

static void send_to(struct player *player, struct call call)
{
    CHECK_EQ(send(player->socket, &call, sizeof call, MSG_NOSIGNAL), sizeof call);
}

static struct outcome await(struct player *player)
{
    player->hung = player->process && poll(&(struct pollfd){player->socket, POLLIN, 0}, 1, player->patience_ms) == 0;
    if (!player->hung)
        return receive_from(player);
    end_sequence(player);
    return (struct outcome){.died = true};
}

static void ask_both(struct call call, struct step *step)
{
    send_to(&papi, call);
    send_to(&ours, call);
    step->papi = await(&papi);
    step->ours = await(&ours);
}

static void begin_sequence(struct step *step)
{
    end_sequence(&papi);
    end_sequence(&ours);
    ask_both((struct call){.operation = BEGIN}, step);
    CHECK(!step->papi.died && !step->ours.died);
    papi.process = step->papi.status;
    ours.process = step->ours.status;
    *step = (struct step){0};
}

static const struct rule *rule_for(const struct step *step, enum aspect aspect)
{
    for (int i = 0; i < rule_count; i++)
        if (rules[i].aspects & 1 << aspect && rules[i].explains(step))
            return &rules[i];
    return NULL;
}

/* Puts the libraries into the same state again, if that can be done. */
static bool recover(struct step *step, const struct rule *rule)
{
    if (rule->then == END_THE_SEQUENCE)
        return false;
    struct call discard = {.operation = DISCARD, .set = step->call.set, .thread = step->call.thread};
    if (takes_set(&step->call) && exists(&step->before, discard.set) && (rule->then == DISCARD_THE_SET || !same_set(step, discard.set)))
        ask_both(discard, step);
    return !step->papi.died && memcmp(&step->papi.state, &step->ours.state, sizeof(struct state)) == 0;
}

static void count(struct tally *tally, const struct step *step, enum aspect aspect)
{
    tally->successes[step->call.operation] += aspect == SAME && step->ours.status >= PAPI_OK;
    tally->numbers += numbers_checked(step, false);
    tally->exact_numbers += numbers_checked(step, true);
}

/* Plays a sequence, which the generator makes up along the way if there is one. At a difference that no
 * rule explains it cuts the sequence off, and leaves that call in `step`. */
static enum aspect play(struct sequence *sequence, struct generator *generator, struct step *step, struct tally *tally)
{
    begin_sequence(step);
    for (int i = 0; i < sequence->length; i++) {
        step->before = step->ours.state;
        step->call = generator ? next_call(generator, &step->before) : sequence->calls[i];
        step->call.thread = thread_for(step);
        sequence->calls[i] = step->call;
        ask_both(step->call, step);
        tally->calls++;
        if (step->papi.died && !step->ours.died) {
            ++*(papi.hung ? &tally->hangs : &tally->crashes);
            tally->deaths[step->call.operation]++;
            break;
        }
        enum aspect aspect = difference_in(step);
        const struct rule *rule = aspect == SAME ? NULL : rule_for(step, aspect);
        count(tally, step, aspect);
        if (rule) {
            tally->explained[rule - rules]++;
            if (!recover(step, rule) && !step->ours.died)
                break;
        }
        if (step->ours.died || (aspect != SAME && !rule)) {
            sequence->length = i + 1;
            return step->ours.died ? DIED : aspect;
        }
        remember(step);
    }
    return SAME;
}

/* Whether the trial ends in the same kind of difference as `step`. If so, it takes the sequence's place. */
static bool try_instead(struct sequence *sequence, struct sequence trial, struct step *step, enum aspect aspect)
{
    struct step last;
    if (play(&trial, NULL, &last, &(struct tally){0}) != aspect || last.call.operation != step->call.operation ||
        last.papi.status != step->papi.status || last.ours.status != step->ours.status)
        return false;
    *sequence = trial, *step = last;
    return true;
}

/* Leaves out ever shorter runs of calls, until no single one can go. */
static void shrink(struct sequence *sequence, struct step *step, enum aspect aspect)
{
    for (int run = (sequence->length + 1) / 2; run > 0;) {
        int length = sequence->length;
        for (int from = length - 1 - run; from >= 0; from -= run) {
            struct sequence trial = *sequence;
            if (from + run >= trial.length)
                continue;
            trial.length -= run;
            memmove(&trial.calls[from], &trial.calls[from + run], (trial.length - from) * sizeof(struct call));
            try_instead(sequence, trial, step, aspect);
        }
        if (run > 1 || sequence->length == length)
            run /= 2;
    }
}

/* Whether a difference in the same call, with the same two statuses, has come up before. */
static bool seems_familiar(const struct step *step)
{
    static bool seen[OPERATIONS][PAPI_NUM_ERRORS][PAPI_NUM_ERRORS];
    bool *entry = &seen[step->call.operation][abs(step->papi.status) % PAPI_NUM_ERRORS][abs(step->ours.status) % PAPI_NUM_ERRORS];
    bool familiar = *entry;
    *entry = true;
    return familiar;
}

/* Returns whether the seed gives a new kind of difference, which is then printed. */
static bool finds_difference(long seed, unsigned events, struct tally *tally)
{
    struct generator generator = generator_for(seed, events);
    struct sequence sequence = {.length = CALLS_PER_SEQUENCE};
    struct step step;
    enum aspect aspect = play(&sequence, &generator, &step, tally);
    if (aspect == SAME)
        return false;
    /* PAPI does not always do the same twice, so what involves it must happen three times. */
    if (aspect > OUR_NUMBERS && !(try_instead(&sequence, sequence, &step, aspect) && try_instead(&sequence, sequence, &step, aspect))) {
        tally->unrepeatable++;
        return false;
    }
    if (seems_familiar(&step))
        return false;
    if (!ours.hung)
        shrink(&sequence, &step, aspect);
    printf("seed %ld gives a difference in %d calls:\n", seed, sequence.length);
    for (int i = 0; i < sequence.length; i++)
        print_call(&sequence.calls[i]);
    print_outcomes(&step);
    if (aspect == OUR_NUMBERS || aspect == PAPIS_NUMBERS)
        print_expectations(&step);
    return true;
}

/* The events to choose from: conda-forge's PAPI has no SDEs. */
static unsigned usable_events(void)
{
    unsigned events = (1 << EVENTS) - 1;
    struct step step;
    begin_sequence(&step);
    ask_both((struct call){.operation = INIT}, &step);
    for (int event = 0; event < UNAVAILABLE; event++) {
        ask_both((struct call){.operation = QUERY_NAMED, .events = {event}}, &step);
        bool is_refused = step.papi.died || step.papi.status != PAPI_OK;
        if (is_refused && event == FAULTS)
            skip("PAPI cannot count on this machine");
        if (is_refused) {
            printf("left out: %s\n", event_names[event]);
            events &= ~(1 << event);
        }
    }
    return events;
}

static void print_tally(const struct tally *tally, long sequences, int differences)
{
    long explained = 0;
    for (int i = 0; i < rule_count; i++) {
        printf("%8ld %s\n", tally->explained[i], rules[i].name);
        explained += tally->explained[i];
    }
    for (int operation = TOUCH; operation < OPERATIONS; operation++) {
        if (tally->deaths[operation])
            printf("%8ld times PAPI died in or just after %s\n", tally->deaths[operation], name_of(operation));
        if (!tally->successes[operation])
            printf("never succeeded on both: %s\n", name_of(operation));
    }
    printf("%ld sequences, %ld calls; %ld counts and overflows were checked against the work, %ld of them exactly\n",
        sequences, tally->calls, tally->numbers, tally->exact_numbers);
    printf("PAPI crashed %ld times and hung %ld times\n", tally->crashes, tally->hangs);
    printf("differences: %ld documented, %ld unrepeatable, %d unexplained\n", explained, tally->unrepeatable, differences);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--play") == 0)
        be_a_player(STDIN_FILENO);
    long first = argc == 5 ? atol(argv[3]) : 0, sequences = argc == 5 ? atol(argv[4]) : 0, played = 0;
    if (sequences <= 0) {
        fputs("usage: model PAPI_LIBDIR OUR_LIBDIR FIRST_SEED SEQUENCES\n", stderr);
        return EXIT_USAGE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    CHECK(rule_count <= MOST_RULES);
    require_perf_events();
    start_player(&papi, argv[1], "MODEL_PAPI_PRELOAD");
    start_player(&ours, argv[2], "MODEL_OUR_PRELOAD");

    struct tally tally = {0};
    unsigned events = usable_events();
    const char *most = getenv("MODEL_MOST_REPORTS");
    int differences = 0, most_reports = most && atoi(most) > 0 ? atoi(most) : 1;
    while (played < sequences && differences < most_reports)
        differences += finds_difference(first + played++, events, &tally);
    end_sequence(&papi);
    end_sequence(&ours);
    close(papi.socket);
    close(ours.socket);
    while (wait(NULL) > 0)
        continue;
    print_tally(&tally, played, differences);
    return differences ? EXIT_FAILURE : EXIT_SUCCESS;
}
