import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.function.LongUnaryOperator;

/**
 * Plugins COUNT: loads, compiles and unloads classes that differ only in name, so that each takes
 * the memory of one before it. A name starts with the letter of the method that calls the class.
 */
public final class Plugins extends Protocol {
    static final String TEMPLATE = "Plugin_0000";
    static final int CALLS = 400;

    static final class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    final int count;
    final String template;

    Plugins(int count) throws Exception {
        this.count = count;
        try (InputStream file = Plugins.class.getResourceAsStream(TEMPLATE + ".class")) {
            template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
    }

    LongUnaryOperator load(char caller, int number) throws Exception {
        String name = String.format("Plugin%c%04d", caller, number);
        byte[] code = template.replace(TEMPLATE, name).getBytes(StandardCharsets.ISO_8859_1);
        var constructor = new Loader().define(code).getDeclaredConstructor();

        constructor.setAccessible(true);
        return (LongUnaryOperator) constructor.newInstance();
    }

    long callA(int number) throws Exception {
        LongUnaryOperator plugin = load('A', number);
        long sum = 0;

        for (int i = 0; i < CALLS; i++)
            sum = plugin.applyAsLong(sum);
        return sum;
    }

    long callB(int number) throws Exception {
        LongUnaryOperator plugin = load('B', number);
        long sum = 0;

        for (int i = 0; i < CALLS; i++)
            sum = plugin.applyAsLong(sum);
        return sum;
    }

    @Override
    String work() throws Exception {
        var random = new Random(1);
        long sum = 0;

        for (int number = 0; number < count; number++) {
            sum += random.nextBoolean() ? callA(number) : callB(number);
            // The last one stays loaded.
            if (number < count - 1)
                System.gc();
        }
        return String.format(", \"sum\": %d, \"unloaded\": %d", sum,
                ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    public static void main(String[] arguments) throws Exception {
        new Plugins(Integer.parseInt(arguments[0])).serve();
    }
}

final class Plugin_0000 implements LongUnaryOperator {
    static volatile Object sink;
    long a, b, c, d, e, f;

    @Override
    public long applyAsLong(long sum) {
        for (int i = 0; i < 100; i++)
            sink = new Plugin_0000();
        return sum + 1;
    }
}
