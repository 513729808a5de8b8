import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import javax.tools.ToolProvider;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/**
 * Compile DIRECTORY [RATE]: javac compiles java.util, from this JDK's own sources. With a rate, the
 * flight recorder samples allocations, and its profile is printed at the end.
 */
public final class Compile extends Protocol {
    static final String EVENT = "jdk.ObjectAllocationSample";

    final List<String> arguments = new ArrayList<>();

    Compile(Path directory) throws Exception {
        Path sources = Files.createDirectories(directory.resolve("java/util"));
        Path archive = Path.of(System.getProperty("java.home"), "lib/src.zip");

        arguments.addAll(List.of("-nowarn", "-proc:none", "--patch-module",
                "java.base=" + directory, "-d", directory.resolve("out").toString()));
        try (var zip = FileSystems.newFileSystem(archive);
                var files = Files.newDirectoryStream(zip.getPath("java.base/java/util"), "*.java")) {
            for (Path file : files) {
                Path copy = sources.resolve(file.getFileName().toString());

                arguments.add(Files.copy(file, copy).toString());
            }
        }
    }

    @Override
    String work() {
        if (ToolProvider.getSystemJavaCompiler().run(
                null, null, null, arguments.toArray(String[]::new)) != 0)
            throw new IllegalStateException("javac failed");
        return "";
    }

    static String json(Map<String, Long> bytes) {
        var object = new StringJoiner(", ", "{", "}");

        bytes.forEach((name, size) -> object.add(String.format("\"%s\": %d", name, size)));
        return object.toString();
    }

    static void printProfile(Recording recording, Path file) throws Exception {
        Map<String, Long> classes = new TreeMap<>(), methods = new TreeMap<>();
        List<RecordedEvent> events;
        boolean isFirst = true;

        recording.stop();
        recording.dump(file);
        events = RecordingFile.readAllEvents(file);
        events.sort((a, b) -> a.getStartTime().compareTo(b.getStartTime()));
        for (RecordedEvent event : events) {
            if (!event.getThread().getJavaName().equals("main"))
                continue;
            var method = event.getStackTrace().getFrames().get(0).getMethod();
            // A thread's first sample stands for all that it has ever allocated.
            long weight = isFirst ? 0 : event.getLong("weight");

            isFirst = false;
            classes.merge(event.getClass("objectClass").getName(), weight, Long::sum);
            methods.merge(method.getType().getName() + "." + method.getName(), weight, Long::sum);
        }
        System.out.printf("{\"samples\": %d, \"classes\": %s, \"methods\": %s}%n", events.size(),
                json(classes), json(methods));
    }

    public static void main(String[] arguments) throws Exception {
        Path directory = Path.of(arguments[0]);
        var compile = new Compile(directory);

        if (arguments.length == 1) {
            compile.serve();
            return;
        }
        try (var recording = new Recording()) {
            recording.enable(EVENT).withStackTrace().with("throttle", arguments[1]);
            recording.start();
            compile.serve();
            printProfile(recording, directory.resolve("allocations.jfr"));
        }
    }
}
