#include "worker.h"

#include "counting.h"

#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void send_number(int socket, int number)
{
    CHECK_EQ(write(socket, &number, sizeof number), sizeof number);
}

static int receive_number(int socket)
{
    int number;
    CHECK_EQ(read(socket, &number, sizeof number), sizeof number);
    return number;
}

static void *serve(void *argument)
{
    int socket = (intptr_t)argument;
    send_number(socket, syscall(SYS_gettid));
    for (int pages; (pages = receive_number(socket)) > 0; send_number(socket, pages))
        touch_pages(pages);
    close(socket);
    return NULL;
}

static struct worker start_worker(bool as_process)
{
    int sockets[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    struct worker worker = {.socket = sockets[0]};
    void *argument = (void *)(intptr_t)sockets[1];
    if (!as_process) {
        worker.thread = start_thread(serve, argument);
    } else if (fork() == 0) {
        serve(argument);
        _exit(0);
    } else {
        close(sockets[1]);
    }
    worker.id = receive_number(worker.socket);
    /* Faults in its code and stack before anyone counts. */
    ask_to_touch(&worker, 1);
    return worker;
}

struct worker start_worker_thread(void)
{
    return start_worker(false);
}

struct worker start_worker_process(void)
{
    return start_worker(true);
}

void ask_to_touch(const struct worker *worker, int pages)
{
    send_number(worker->socket, pages);
    CHECK_EQ(receive_number(worker->socket), pages);
}

void end_worker(const struct worker *worker)
{
    send_number(worker->socket, 0);
    if (worker->thread)
        join_thread(worker->thread);
    else
        wait_for_child(worker->id);
    close(worker->socket);
}
