import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.Socket;
import java.util.SplittableRandom;

/**
 * Draws points in the unit square, and counts those in the circle. It runs under `condor-hooks group join`.
 *
 * <p>Usage: java Helper [PAUSE_MS]. A pause between batches makes it light enough for a trial.
 */
public class Helper {
    private static final int BATCH = 100_000;

    private final SplittableRandom random = new SplittableRandom();
    private long samples;
    private long hits;
    private boolean isPaused;

    public static void main(String[] args) throws Exception {
        Helper helper = new Helper();
        long pause = args.length > 0 ? Long.parseLong(args[0]) : 0;
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("drew " + helper.state())));
        Thread sampler = new Thread(() -> helper.sample(pause));
        sampler.setDaemon(true);
        sampler.start();

        String address = System.getenv("CONDOR_GROUP_MANAGER");
        while (!helper.serve(address)) { // `group join` ends us if no manager comes back
            Thread.sleep(1000);
            address = lookUpManager();
        }
    }

    private void sample(long pause) {
        try {
            while (drawBatch()) {
                Thread.sleep(pause);
            }
        } catch (InterruptedException stopped) {
            // the JVM is ending
        }
    }

    private synchronized boolean drawBatch() {
        for (int i = 0; i < BATCH && !isPaused; i++, samples++) {
            double x = random.nextDouble();
            double y = random.nextDouble();
            hits += x * x + y * y < 1 ? 1 : 0;
        }
        return !isPaused;
    }

    private synchronized String state() {
        return samples + " " + hits;
    }

    /** Answers the manager. True when the work is finished, and false if the manager is gone. */
    private boolean serve(String address) {
        int colon = address.lastIndexOf(':');
        if (colon < 0) {
            return false;
        }
        try (Socket socket = new Socket(address.substring(0, colon), Integer.parseInt(address.substring(colon + 1)))) {
            socket.setSoTimeout(60_000);
            BufferedReader in = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            PrintWriter out = new PrintWriter(socket.getOutputStream(), true);
            out.println(System.getenv("CONDOR_GROUP_MEMBER"));
            for (String command; (command = in.readLine()) != null; ) {
                synchronized (this) {
                    isPaused |= !command.equals("PULL"); // after PAUSE or FINISH, the manager has every sample
                    out.println(state());
                }
                if (command.equals("FINISH")) {
                    return true;
                }
            }
        } catch (IOException error) {
            System.err.println("no manager at " + address + ": " + error.getMessage());
        }
        return false;
    }

    /** Empty while there is none. */
    private static String lookUpManager() throws IOException {
        Process lookup = new ProcessBuilder("condor-hooks", "group", "lookup", System.getenv("CONDOR_GROUP_KEY")).start();
        return new String(lookup.getInputStream().readAllBytes()).trim();
    }
}
