import java.util.StringJoiner;
import java.util.concurrent.Executors;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadLocalRandom;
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

    static void virtualThread(int megabytes) throws Exception {
        var pool = (ExecutorService)
                Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);

        pool.submit(() -> mixed(megabytes)).get();
        pool.shutdown();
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
