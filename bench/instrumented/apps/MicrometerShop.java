import jakarta.servlet.ServletException;
import jakarta.servlet.http.*;
import java.io.PrintStream;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.catalina.startup.Tomcat;
// This is the build inside Apache Kudu's client, which Trino ships.
import org.apache.kudu.shaded.io.micrometer.core.instrument.*;
import org.apache.kudu.shaded.io.micrometer.core.instrument.binder.jetty.*;
import org.apache.kudu.shaded.io.micrometer.core.instrument.binder.jvm.*;
import org.apache.kudu.shaded.io.micrometer.core.instrument.binder.system.*;
import org.apache.kudu.shaded.io.micrometer.core.instrument.binder.tomcat.TomcatMetrics;
import org.apache.kudu.shaded.io.micrometer.core.instrument.config.NamingConvention;
import org.apache.kudu.shaded.io.micrometer.core.instrument.simple.SimpleMeterRegistry;

/** Under Micrometer's own binders, in Jetty or in Tomcat as its argument says. */
class MicrometerShop extends HttpServlet {
    static final MeterRegistry registry = new SimpleMeterRegistry();

    protected void doGet(HttpServletRequest in, HttpServletResponse out) throws ServletException {
        try {
            Shop.price();
        } catch (Exception error) {
            throw new ServletException(error);
        }
    }

    static void tomcat() throws Exception {
        var tomcat = new Tomcat();
        tomcat.setPort(Shop.PORT);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("maxThreads", "" + Shop.WORKERS);
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "shop", new MicrometerShop()).addMapping("/price");
        tomcat.start();
        TomcatMetrics.monitor(registry, context.getManager());
    }

    /** Stands in for its Prometheus registry, which that build lacks, and names meters as that does. */
    static void write(Meter meter, PrintStream out) {
        String name = meter.getId().getConventionName(NamingConvention.snakeCase);
        String unit = meter.getId().getBaseUnit();
        String labels = meter.getId().getConventionTags(NamingConvention.snakeCase).stream()
            .map(tag -> tag.getKey() + "=\"" + tag.getValue().replace("\"", "\\\"") + "\"")
            .collect(Collectors.joining(",", "{", "} "));
        if (unit != null && !name.endsWith("_" + unit)) name += "_" + unit;
        for (var measured : meter.measure()) {
            // This registry gives the time of running tasks in another unit, and no sign reads it.
            if (measured.getStatistic() == Statistic.DURATION) continue;
            boolean counter = meter.getId().getType() == Meter.Type.COUNTER;
            String suffix = switch (measured.getStatistic()) {
                case COUNT -> !counter ? "_count" : name.endsWith("_total") ? "" : "_total";
                case TOTAL, TOTAL_TIME -> "_sum";
                case MAX -> "_max";
                case ACTIVE_TASKS -> "_active_count";
                default -> "";
            };
            out.println(name + suffix + labels + measured.getValue());
        }
    }

    public static void main(String[] arguments) throws Exception {
        List.of(new JvmMemoryMetrics(), new JvmGcMetrics(), new JvmThreadMetrics(), new ProcessorMetrics(),
            new FileDescriptorMetrics(), new UptimeMetrics()).forEach(it -> it.bindTo(registry));
        Shop.metrics(out -> registry.forEachMeter(meter -> write(meter, new PrintStream(out))));
        if (arguments[0].equals("tomcat")) {
            tomcat();
        } else {
            new JettyServerThreadPoolMetrics(Shop.workers, Tags.empty()).bindTo(registry);
            Shop.jetty(new TimedHandler(registry, Tags.empty()), Shop::price);
        }
    }
}
