import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Estimates pi from the samples of helpers that come and go.
 *
 * <p>Usage: java Manager KEY SAMPLES [STOP_FILE]. It ends at SAMPLES, or when STOP_FILE appears.
 */
public class Manager {
    private static final long PULL_EVERY_MS = 2000;

    /** Each member's last known state, as "samples hits". It only grows, so pulling it twice does no harm. */
    private final Map<String, String> states = new TreeMap<>();
    private final Map<String, Link> links = new ConcurrentHashMap<>();
    private final Path checkpoint;

    private record Link(Socket socket, BufferedReader in, PrintWriter out) {}

    private Manager(String key) throws IOException {
        checkpoint = Path.of(key + ".state");
        if (Files.exists(checkpoint)) { // HTCondor brings it along when the manager is restarted
            for (String line : Files.readAllLines(checkpoint)) {
                states.put(line.split(" ", 2)[0], line.split(" ", 2)[1]);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Manager manager = new Manager(args[0]);
        ServerSocket server = new ServerSocket(0);
        String address = InetAddress.getLocalHost().getHostName() + ":" + server.getLocalPort();
        System.out.println("listening " + address);
        Process group = new ProcessBuilder("condor-hooks", "group", "serve", args[0], "--address", address)
                .redirectError(ProcessBuilder.Redirect.INHERIT).start();
        PrintWriter commands = new PrintWriter(group.getOutputStream(), true);
        inBackground(() -> manager.acceptHelpers(server));
        inBackground(() -> manager.followEvents(group.getInputStream(), commands));

        while (manager.total(0) < Long.parseLong(args[1]) && !(args.length > 2 && Files.exists(Path.of(args[2])))) {
            if (!group.isAlive()) {
                System.exit(1); // it has said why: the key may have a manager already
            }
            Thread.sleep(PULL_EVERY_MS);
            manager.links.keySet().forEach(member -> manager.pull(member, "PULL"));
        }
        manager.links.keySet().forEach(member -> manager.pull(member, "FINISH"));
        System.out.printf("pi %.6f%nsamples %d%n", 4.0 * manager.total(1) / manager.total(0), manager.total(0));
        commands.close(); // withdraws the address
        group.waitFor();
    }

    private void acceptHelpers(ServerSocket server) throws IOException {
        while (true) {
            Socket socket = server.accept();
            inBackground(() -> {
                socket.setSoTimeout(5000); // never hang on a helper that is suspended or gone
                BufferedReader in = reader(socket.getInputStream());
                String member = in.readLine();
                if (member != null && member.matches("[\\w.-]+")) {
                    links.put(member, new Link(socket, in, new PrintWriter(socket.getOutputStream(), true)));
                    System.out.println("connected " + member);
                }
            });
        }
    }

    private void followEvents(InputStream events, PrintWriter commands) throws IOException {
        BufferedReader lines = reader(events);
        for (String line; (line = lines.readLine()) != null; ) {
            System.out.println(line);
            String member = field(line, "member");
            switch (field(line, "event")) {
                case "retiring" -> pull(member, "PULL");
                case "preempting" -> {
                    pull(member, "PAUSE"); // the helper lives until we release it
                    commands.println("release " + member);
                }
                case "left", "lost" -> drop(member); // after a hard kill, its last pulled state stands
                default -> { }
            }
        }
    }

    private void pull(String member, String command) {
        Link link = links.get(member);
        if (link == null) {
            return;
        }
        synchronized (link) {
            try {
                link.out().println(command);
                String state = link.in().readLine();
                if (state == null || !state.matches("\\d+ \\d+")) {
                    throw new IOException("no state from " + member);
                }
                save(member, state);
            } catch (IOException error) {
                drop(member);
            }
        }
    }

    private void drop(String member) {
        Link link = links.remove(member);
        try {
            if (link != null) {
                link.socket().close(); // if it still lives, it connects again
            }
        } catch (IOException alreadyClosed) {
            // as good as closed
        }
    }

    private synchronized void save(String member, String state) throws IOException {
        states.put(member, state);
        Path draft = Path.of(checkpoint + ".new");
        Files.write(draft, states.entrySet().stream().map(entry -> entry.getKey() + " " + entry.getValue()).toList());
        Files.move(draft, checkpoint, StandardCopyOption.ATOMIC_MOVE);
    }

    private synchronized long total(int column) {
        return states.values().stream().mapToLong(state -> Long.parseLong(state.split(" ")[column])).sum();
    }

    /** Enough of JSON for `event` and `member`, which never hold an escape. */
    private static String field(String json, String name) {
        Matcher found = Pattern.compile("\"" + name + "\": ?\"([^\"]*)\"").matcher(json);
        return found.find() ? found.group(1) : "";
    }

    private static BufferedReader reader(InputStream stream) {
        return new BufferedReader(new InputStreamReader(stream));
    }

    private interface Work {
        void run() throws IOException;
    }

    private static void inBackground(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException error) {
                System.err.println(error);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
