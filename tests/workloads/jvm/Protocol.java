import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;

/** Says "ready", and then answers each line with the bytes that a round of work has allocated. */
abstract class Protocol {
    /** Returns more fields for the answer, as JSON that starts with a comma; or nothing. */
    abstract String work() throws Exception;

    final void serve() throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        Object threads = ManagementFactory.getThreadMXBean();
        // It was added in an update of 17, so --release 17 does not know it.
        Method total =
                com.sun.management.ThreadMXBean.class.getMethod("getTotalThreadAllocatedBytes");

        total.invoke(threads);
        System.out.println("{\"ready\": true}");
        while (input.readLine() != null) {
            long before = (Long) total.invoke(threads);
            String more = work();
            long after = (Long) total.invoke(threads);

            System.out.printf("{\"bytes\": %d, \"total\": %d%s}%n", after - before, after, more);
        }
    }
}
