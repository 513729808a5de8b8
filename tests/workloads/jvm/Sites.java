import java.io.Closeable;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.StringJoiner;
import java.util.concurrent.Executors;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntSupplier;
import java.util.zip.Deflater;

/** Sites MODE MEGABYTES: allocations whose shares, classes and stacks are known. */
public final class Sites extends Protocol {
    /** Both take 64 bytes. */
    static final class Three {
        long a, b, c, d, e, f;
    }

    static final class One {
        long a, b, c, d, e, f;
    }

    static class Shape {
        int corners() {
            return 0;
        }
    }

    static final class Square extends Shape {
        @Override
        int corners() {
            return 4;
        }
    }

    static final int PER_MEGABYTE = (1 << 20) / 64;
    static final int PER_ROUND = 1024;
    static final int THREADS = 4;

    static volatile Object sink;
    static volatile String ownStack;
    static boolean wantsStack;
    static Object[] survivors = new Object[1 << 15];

    final String mode;
    final int megabytes;

    Sites(String mode, int megabytes) {
        this.mode = mode;
        this.megabytes = megabytes;
    }

    /** The caller's stack, by the JVM's own account. */
    static Object noteStack() {
        StackTraceElement[] frames = new Throwable().getStackTrace();
        var list = new StringJoiner(", ", "[", "]");

        for (int i = 1; i < frames.length; i++) {
            StackTraceElement at = frames[i];

            list.add(String.format("[\"%s.%s\", %d]", at.getClassName(), at.getMethodName(),
                    Math.max(at.getLineNumber(), 0)));
        }
        wantsStack = false;
        return ownStack = list.toString();
    }

    static Object make() {
        return wantsStack ? noteStack() : new Three();
    }

    static void three() {
        sink = make();
    }

    static void one() {
        sink = new One();
    }

    static void round() {
        var random = ThreadLocalRandom.current();

        for (int i = 0; i < PER_ROUND; i++) {
            if (random.nextInt(4) == 0)
                one();
            else
                three();
        }
    }

    /** Its last round notes the stack, once the code has been compiled without that. */
    static void mixed(int megabytes) {
        for (int left = megabytes * PER_MEGABYTE / PER_ROUND; left > 0; left--) {
            wantsStack = left == 1;
            // The next line is far enough from the last for a long step in the table of lines.
            //
            //
            //
            //
            //
            //
            //
            round();
        }
    }

    /** Half in small objects, and a quarter each in arrays that may or may not fit in a TLAB. */
    static void sizes(int megabytes) {
        var random = ThreadLocalRandom.current();

        for (int left = megabytes * 16; left > 0; left--) {
            int draw = random.nextInt(256);

            if (draw < 128)
                round();
            else if (draw < 192)
                medium();
            if (left % 256 == 0)
                huge();
        }
    }

    static void medium() {
        for (int i = 0; i < 4; i++)
            sink = new String[4092];
    }

    static void huge() {
        sink = new byte[4 << 20];
    }

    /** Work for the collector, and stops that are not for it. */
    static void collections(int megabytes) {
        for (int done = 1; done <= megabytes; done++) {
            for (int i = 0; i < PER_MEGABYTE; i++)
                survivors[(done * PER_MEGABYTE + i) % survivors.length] = new One();
            if (done % (megabytes / 3) == 0)
                collect();
            if (done % (megabytes / 5) == 0)
                dumpThreads();
        }
    }

    static void collect() {
        System.gc();
    }

    static void dumpThreads() {
        sink = Thread.getAllStackTraces();
    }

    /** They have all ended before the bytes are counted. */
    static void threads(int megabytes) throws InterruptedException {
        var threads = new Thread[THREADS];

        for (int i = 0; i < THREADS; i++) {
            threads[i] = new Thread(() -> mixed(megabytes / THREADS));
            threads[i].start();
        }
        for (Thread thread : threads)
            thread.join();
    }

    /** Each task starts with a tiny object, and most find that their thread's TLAB is gone. */
    static void pool(int megabytes) throws Exception {
        var pool = Executors.newFixedThreadPool(THREADS);

        for (int task = 1; task <= megabytes * PER_MEGABYTE / PER_ROUND; task++) {
            pool.submit(() -> {
                head();
                round();
            }).get();
            if (task % (4 * THREADS) == 0)
                collect();
        }
        pool.shutdown();
    }

    static void head() {
        sink = new Shape();
    }

    static ExecutorService virtualThreads() throws Exception {
        return (ExecutorService)
                Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    }

    static void virtualThread(int megabytes) throws Exception {
        var pool = virtualThreads();

        pool.submit(() -> mixed(megabytes)).get();
        pool.shutdown();
    }

    /**
     * It blocks on the way down, so its callers are frozen when it allocates. After a collection,
     * the next frames go to a new chunk. Some arguments are passed on the stack.
     */
    static long descend(int depth, boolean collects, long a, long b, long c, long d, long e) {
        if (depth % 40 == 0) {
            LockSupport.parkNanos(100_000);
            if (collects)
                collect();
        }
        if (depth == 0)
            mixed(1);
        return depth == 0 ? a + b + c + d + e : a + descend(depth - 1, collects, b, c, d, e, a);
    }

    static void frozen(int megabytes) throws Exception {
        var pool = virtualThreads();

        for (int left = megabytes; left > 0; left--) {
            boolean collects = left % 16 == 1;

            pool.submit(() -> descend(120, collects, 1, 2, 3, 4, 5)).get();
        }
        pool.shutdown();
    }

    /** Lambdas, made through a proxy and reflection. A detour gives all three other numbers. */
    static void generated(int megabytes) throws Exception {
        if (Boolean.getBoolean("detour")) {
            Method other = Sites.class.getDeclaredMethod("head");

            ((Closeable) proxy(new URLClassLoader(new URL[0]), Closeable.class, other)).close();
        }
        Method one = Sites.class.getDeclaredMethod("makeGenerated");

        for (int left = megabytes; left > 0; left--)
            ((Runnable) proxy(Sites.class.getClassLoader(), Runnable.class, one)).run();
    }

    static Object proxy(ClassLoader loader, Class<?> type, Method target) {
        InvocationHandler handler = type == Runnable.class
                ? (proxy, method, arguments) -> target.invoke(null)
                : (proxy, method, arguments) -> target.invoke(null, new Object[0]);

        return Proxy.newProxyInstance(loader, new Class<?>[] {type}, handler);
    }

    static void makeGenerated() {
        for (int i = 0; i < PER_MEGABYTE; i++) {
            int captured = i;

            sink = (IntSupplier) () -> captured;
        }
    }

    /** The JVM's own code calls a class's initializer. */
    static final class Initialized {
        static {
            mixed(Integer.getInteger("megabytes"));
        }

        static void touch() {}
    }

    /** Compiled on the assumption that Shape has no subclass, which fails while it waits. */
    static int assuming(Shape shape, int megabytes) throws Exception {
        int before = shape.corners();

        invalidate(megabytes);
        return before + shape.corners();
    }

    static void invalidate(int megabytes) throws Exception {
        if (megabytes > 0) {
            Class.forName("Sites$Square");
            mixed(megabytes);
        }
    }

    static void deoptimized(int megabytes) throws Exception {
        var shape = new Shape();

        for (int left = 50_000; left >= 0; left--)
            assuming(shape, left == 0 ? megabytes : 0);
    }

    /** zlib takes a quarter of a megabyte from malloc for each. */
    static void compressors(int megabytes) {
        for (int i = 0; i < megabytes * 4; i++)
            new Deflater().end();
    }

    @Override
    String work() throws Exception {
        System.setProperty("megabytes", Integer.toString(megabytes));
        switch (mode) {
            case "mixed" -> mixed(megabytes);
            case "sizes" -> sizes(megabytes);
            case "collections" -> collections(megabytes);
            case "threads" -> threads(megabytes);
            case "pool" -> pool(megabytes);
            case "virtual" -> virtualThread(megabytes);
            case "frozen" -> frozen(megabytes);
            case "generated" -> generated(megabytes);
            case "initializer" -> Initialized.touch();
            case "deoptimized" -> deoptimized(megabytes);
            case "malloc" -> compressors(megabytes);
            default -> throw new IllegalArgumentException(mode);
        }
        return ", \"stack\": ".concat(String.valueOf(ownStack));
    }

    public static void main(String[] arguments) throws Exception {
        new Sites(arguments[0], Integer.parseInt(arguments[1])).serve();
    }
}
