import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/** player.c has the protocol. */
final class Player {
    record Cell(long a, long b, long c, long d, long e, long f, Cell next) {}

    static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static Cell kept;

    Object sink;

    void site_small(long n) {
        sink = new Cell(n, n, n, n, n, n, null);
    }

    void site_medium() {
        sink = new long[140];
    }

    void site_large() {
        sink = new long[5000];
    }

    void site_leak(long n) {
        for (int i = 0; i < 64; i++) {
            kept = new Cell(n, n, n, n, n, n, kept);
        }
    }

    long state;

    void step(int site, int count, int work) {
        for (int i = 0; i < count; i++) {
            for (int round = 0; round < work; round++) {
                state = state * 25214903917L + 11;
            }
            switch (site) {
                case 0 -> site_small(state);
                case 1 -> site_medium();
                case 2 -> site_large();
                default -> site_leak(state);
            }
        }
    }

    void play(int[] steps, int at, long deadline, AtomicLong bytes, AtomicLongArray calls) {
        long before = THREADS.getCurrentThreadAllocatedBytes();

        for (long laps = 0; System.nanoTime() < deadline; ) {
            step(steps[at], steps[at + 1], steps[at + 2]);
            calls.addAndGet(steps[at], steps[at + 1]);
            if (steps[at + 3] > 0) {
                LockSupport.parkNanos(steps[at + 3] * 1_000_000L);
            }
            if ((at += 4) == steps.length) {
                at = 4 * (int) (++laps * 997 % (1 + steps.length / 16));
            }
        }
        bytes.addAndGet(THREADS.getCurrentThreadAllocatedBytes() - before);
    }

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));

        for (String line; (line = input.readLine()) != null; ) {
            int[] numbers = Arrays.stream(line.split(" ")).mapToInt(Integer::parseInt).toArray();
            int[] steps = Arrays.copyOfRange(numbers, 2, numbers.length);
            var threads = new Thread[numbers[0]];
            var bytes = new AtomicLong();
            var calls = new AtomicLongArray(4);

            System.out.println("{\"ready\": true}");
            input.readLine();
            long deadline = System.nanoTime() + numbers[1] * 1_000_000L;
            for (int i = 0; i < threads.length; i++) {
                int first = 4 * (i * steps.length / 4 / threads.length);

                threads[i] = new Thread(() -> new Player().play(steps, first, deadline, bytes, calls));
                if (i > 0) {
                    threads[i].start();
                }
            }
            threads[0].run();
            for (Thread thread : threads) {
                thread.join();
            }
            System.out.println("{\"bytes\": " + bytes + ", \"sites\": " + calls + "}");
        }
    }
}
