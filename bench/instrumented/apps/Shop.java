import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import java.io.*;
import java.net.InetSocketAddress;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import javax.servlet.http.*;
import org.eclipse.jetty.server.*;
import org.eclipse.jetty.server.handler.*;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/** What the Java services share. The file `fault` says how one is broken. */
class Shop {
    static final int PORT = Integer.parseInt(System.getenv("PORT")), WORKERS = 30;
    static final HikariDataSource pool = new HikariDataSource();
    static final QueuedThreadPool workers = new QueuedThreadPool(WORKERS);
    static final List<Object> kept = Collections.synchronizedList(new LinkedList<>());
    static final Object[] locks = {new Object(), new Object()};
    static int requests;

    static {
        pool.setJdbcUrl("jdbc:h2:mem:shop");
        pool.setMaximumPoolSize(5);
        pool.setConnectionTimeout(1000);
    }

    interface Writing { void to(OutputStream out) throws IOException; }
    interface Work { void run() throws Exception; }

    static void price() throws Exception {
        String fault = Files.readString(Path.of("fault"));
        var connection = pool.getConnection();
        if (fault.equals("pool")) kept.add(connection);
        else connection.close();
        Thread.sleep(10);
        switch (fault) {
            case "exceptions" -> Map.<String, String>of().get("tea").length();
            case "slow" -> Thread.sleep(800);
            case "cpu" -> {
                var clock = java.lang.management.ManagementFactory.getThreadMXBean();
                long until = clock.getCurrentThreadCpuTime() + 200_000_000;
                while (clock.getCurrentThreadCpuTime() < until) {}
            }
            case "hang" -> Thread.sleep(600_000);
            case "heap" -> { for (int i = 0; i < 500; i++) kept.add(new byte[1000]); }
            case "threads" -> { for (int i = 0; i < 4; i++) new Thread(LockSupport::park).start(); }
            case "deadlock" -> {
                int first = requests++ % 2;
                synchronized (locks[first]) {
                    Thread.sleep(600);
                    synchronized (locks[1 - first]) {}
                }
            }
            default -> {}
        }
    }

    static void jetty(HandlerWrapper outer, Work work) throws Exception {
        outer.setHandler(new AbstractHandler() {
            public void handle(String path, Request base, HttpServletRequest in, HttpServletResponse out) {
                base.setHandled(true);
                try {
                    work.run();
                } catch (Exception | OutOfMemoryError error) {
                    out.setStatus(500);
                    org.eclipse.jetty.util.log.Log.getLogger("shop").warn("No price", error);
                }
            }
        });
        var server = new Server(workers);
        var connector = new ServerConnector(server);
        connector.setHost("127.0.0.1");
        connector.setPort(PORT);
        server.addConnector(connector);
        server.setHandler(outer);
        server.start();
    }

    /** On a port of their own, so that they are given while all workers are busy. */
    static void metrics(Writing writing) throws IOException {
        int port = Integer.parseInt(System.getenv("METRICS_PORT"));
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
        server.createContext("/metrics", exchange -> {
            var text = new ByteArrayOutputStream();
            writing.to(text);
            exchange.sendResponseHeaders(200, text.size());
            text.writeTo(exchange.getResponseBody());
            exchange.close();
        });
        server.start();
    }
}
