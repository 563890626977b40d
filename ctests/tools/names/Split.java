import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends CPU time as 1:2:7 in three methods that HotSpot compiles. */
public class Split {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static long sum;

    static void one() {
        for (int i = 0; i < 100_000; i++) sum = (sum * 3 + i) % 1009;
    }

    static void two() {
        for (int i = 0; i < 100_000; i++) sum = (sum * 5 + i) % 1013;
    }

    static void seven() {
        for (int i = 0; i < 100_000; i++) sum = (sum * 7 + i) % 1019;
    }

    static long in(double seconds) {
        return CLOCK.getCurrentThreadCpuTime() + (long) (1e9 * seconds);
    }

    public static void main(String[] arguments) {
        for (long end = in(0.3); in(0) < end; ) one();
        for (long end = in(0.6); in(0) < end; ) two();
        for (long end = in(2.1); in(0) < end; ) seven();
    }
}
