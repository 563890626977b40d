/* Software-defined events in one set with those of other components. */
#include "sde.h"
#include "traffic.h"

TEST(one_set_holds_a_cpu_an_sde_a_net_and_an_io_event)
{
    static long long steps;
    long long values[4];
    enter_private_network();
    register_variable("steps", PAPI_SDE_DELTA, &steps);
    int set = RUNNING_SET("net:::lo:rx:bytes", SDE("steps"), "io:::wchar", PAGE_FAULTS);
    for (int round = 1; round <= 2; round++) {
        send_datagrams(10 * round, 500);
        steps += 42 * round;
        write_blocks(3 * round, 4096);
        touch_pages(1000 * round);
        CHECK_OK(PAPI_read(set, values));
        CHECK_EQ(values[0], 10 * round * (500 + DATAGRAM_HEADERS));
        CHECK_EQ(values[1], 42 * round);
        CHECK_EQ(values[2], 3 * round * 4096);
        CHECK_FAULTS(values[3], 1000 * round);
        CHECK_OK(PAPI_reset(set));
    }
}
