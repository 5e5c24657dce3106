import com.zaxxer.hikari.metrics.prometheus.PrometheusMetricsTrackerFactory;
import io.prometheus.client.*;
import io.prometheus.client.exporter.common.TextFormat;
import java.io.OutputStreamWriter;
import org.eclipse.jetty.server.handler.HandlerWrapper;

/** Under the Prometheus client for Java, with HikariCP's own collector. */
class ClientShop {
    public static void main(String[] arguments) throws Exception {
        Shop.pool.setMetricsTrackerFactory(new PrometheusMetricsTrackerFactory());
        var took = Histogram.build("http_request_duration_seconds", "Time to answer.")
            .labelNames("status").register();
        Shop.metrics(out -> {
            try (var writer = new OutputStreamWriter(out)) {
                TextFormat.write004(writer, CollectorRegistry.defaultRegistry.metricFamilySamples());
            }
        });
        Shop.jetty(new HandlerWrapper(), () -> {
            var timer = new SimpleTimer();
            String status = "500";
            try {
                Shop.price();
                status = "200";
            } finally {
                took.labels(status).observe(timer.elapsedSeconds());
            }
        });
    }
}
