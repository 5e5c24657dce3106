import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.metrics.MeterProvider;
import io.opentelemetry.api.trace.TracerProvider;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.propagation.ContextPropagators;
import io.opentelemetry.exporter.prometheus.PrometheusMetricReader;
import io.opentelemetry.instrumentation.api.incubator.semconv.db.DbConnectionPoolMetrics;
import io.opentelemetry.instrumentation.api.instrumenter.Instrumenter;
import io.opentelemetry.instrumentation.api.semconv.http.*;
import io.opentelemetry.instrumentation.runtimemetrics.java8.RuntimeMetrics;
import io.opentelemetry.sdk.metrics.SdkMeterProvider;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import java.util.List;
import org.eclipse.jetty.server.handler.HandlerWrapper;

/** Under OpenTelemetry's SDK, with the instruments that its agent would attach. */
class OtelShop implements HttpServerAttributesGetter<String, Integer> {
    public String getUrlScheme(String path) { return "http"; }
    public String getUrlPath(String path) { return path; }
    public String getUrlQuery(String path) { return null; }
    public String getHttpRequestMethod(String path) { return "GET"; }
    public List<String> getHttpRequestHeader(String path, String name) { return List.of(); }
    public Integer getHttpResponseStatusCode(String path, Integer status, Throwable error) { return status; }
    public List<String> getHttpResponseHeader(String path, Integer status, String name) { return List.of(); }

    public static void main(String[] arguments) throws Exception {
        var reader = new PrometheusMetricReader(null);
        var meters = SdkMeterProvider.builder().registerMetricReader(reader).build();
        var sdk = new OpenTelemetry() {
            public MeterProvider getMeterProvider() { return meters; }
            public TracerProvider getTracerProvider() { return TracerProvider.noop(); }
            public ContextPropagators getPropagators() { return ContextPropagators.noop(); }
        };
        RuntimeMetrics.create(sdk);

        Shop.pool.getConnection().close();
        var pool = DbConnectionPoolMetrics.create(sdk, "hikaricp", "shop");
        var waiting = pool.pendingRequestsForConnection();
        var limit = pool.maxConnections();
        pool.batchCallback(() -> {
            waiting.record(Shop.pool.getHikariPoolMXBean().getThreadsAwaitingConnection(), pool.getAttributes());
            limit.record(Shop.pool.getMaximumPoolSize(), pool.getAttributes());
        }, waiting, limit);

        var requests = Instrumenter.<String, Integer>builder(sdk, "jetty", path -> path)
            .addAttributesExtractor(HttpServerAttributesExtractor.create(new OtelShop()))
            .addOperationMetrics(HttpServerMetrics.get())
            .buildInstrumenter();
        Shop.metrics(out -> new PrometheusTextFormatWriter(false).write(out, reader.collect()));
        Shop.jetty(new HandlerWrapper(), () -> {
            var context = requests.start(Context.root(), "/price");
            int status = 500;
            try {
                Shop.price();
                status = 200;
            } finally {
                requests.end(context, "/price", status, null);
            }
        });
    }
}
