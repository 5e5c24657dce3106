// A Node.js service under prom-client. The file `fault` says how it is broken.
const fs = require("node:fs");
const http = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const client = require("prom-client");

client.collectDefaultMetrics();
const took = new client.Histogram({
  name: "http_request_duration_seconds",
  help: "Time to answer.",
  labelNames: ["status_code"],
});
const kept = [];

async function price() {
  const fault = fs.readFileSync("fault", "utf8");
  await sleep(fault === "slow" ? 800 : 10);
  // A wait that holds the loop as a synchronous call does, and spares the shared cores.
  if (fault === "loop" && Math.random() < 0.5)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 450);
  if (fault === "memory") kept.push(new Array(150_000).fill(0.5));
  const prices = fault === "exceptions" ? undefined : { tea: "3" };
  return prices.tea;
}

http
  .createServer(async (request, response) => {
    if (request.url === "/metrics") return response.end(await client.register.metrics());
    const done = took.startTimer();
    try {
      response.end(await price());
    } catch (error) {
      console.error(new Date().toISOString(), error);
      response.writeHead(500).end();
    }
    done({ status_code: response.statusCode });
  })
  .listen(process.env.PORT, "127.0.0.1");
