/* Prints "ready", then at each SIGRTMIN+1 how many SIGRTMINs have come. Real-time signals queue, so two
 * are never merged, and the lower is taken first. */
#include <signal.h>
#include <stdio.h>

int main(void)
{
    sigset_t counted, both;
    sigemptyset(&counted);
    sigaddset(&counted, SIGRTMIN);
    both = counted;
    sigaddset(&both, SIGRTMIN + 1);
    sigprocmask(SIG_BLOCK, &both, NULL);
    setbuf(stdout, NULL);
    puts("ready");
    for (int count = 0;;) {
        int signal = sigwaitinfo(&both, NULL);
        count += signal == SIGRTMIN;
        if (signal == SIGRTMIN + 1)
            printf("%d\n", count);
    }
}
