// Draws each <canvas data-chart='{"series": [...], "marks": [...]}'> with Chart.js.

const PALETTE = ["#6366f1", "#0d9488", "#d97706", "#db2777", "#0284c7", "#65a30d", "#9333ea"];
const GRID = "#8882";
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

// Vertical lines for the moments that matter: the alert, and each action.
const markLines = (marks) => ({
  id: "marks",
  afterDatasetsDraw({ ctx, chartArea, scales }) {
    ctx.save();
    ctx.setLineDash([4, 3]);
    marks.forEach(({ at, label, colour }, index) => {
      const x = scales.x.getPixelForValue(at);
      if (x < chartArea.left - 1 || x > chartArea.right + 1) return;
      const onRight = x > chartArea.left + chartArea.width / 2;
      ctx.strokeStyle = ctx.fillStyle = colour;
      ctx.stroke(new Path2D(`M${x} ${chartArea.top} V${chartArea.bottom}`));
      ctx.textAlign = onRight ? "right" : "left";
      ctx.fillText(label, x + (onRight ? -5 : 5), chartArea.top + 10 + 14 * index);
    });
    ctx.restore();
  },
});

function draw(canvas) {
  const { series, marks, threshold } = JSON.parse(canvas.dataset.chart);
  const times = series.flatMap(({ points }) => points.map(([at]) => at));
  const [start, end] = [Math.min(...times), Math.max(...times)];
  const format = end - start > 172800 ? { dateStyle: "short" } : { timeStyle: end - start < 600 ? "medium" : "short" };
  const clock = (at) => new Date(at * 1000).toLocaleString(undefined, format);
  // An action that came soon after the reading is still worth seeing beside it.
  const soonAfter = marks.map(({ at }) => at).filter((at) => at < end + (end - start) / 2);
  Chart.defaults.color = getComputedStyle(canvas).color;
  Chart.defaults.font.family = getComputedStyle(canvas).fontFamily;
  const datasets = series.map(({ label, points }, index) => ({
    label,
    data: points.map(([x, y]) => ({ x, y })),
    borderColor: PALETTE[index % PALETTE.length],
    backgroundColor: PALETTE[index % PALETTE.length],
    borderWidth: 2,
    pointRadius: points.length < 3 ? 3 : 0,
  }));
  if (typeof threshold === "number") {
    const data = [start, end].map((x) => ({ x, y: threshold }));
    datasets.push({ label: canvas.dataset.threshold, data, borderColor: "#888", borderWidth: 1, borderDash: [2, 3], pointRadius: 0 });
  }
  new Chart(canvas, {
    type: "line",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: {
        x: { type: "linear", min: start, max: Math.max(end, ...soonAfter), grid: { color: GRID }, ticks: { callback: clock, maxTicksLimit: 6, maxRotation: 0, includeBounds: false } },
        y: { beginAtZero: true, grid: { color: GRID }, ticks: { callback: (value) => compact.format(value), maxTicksLimit: 5 } },
      },
      plugins: {
        legend: { display: series.length <= 8, position: "bottom", align: "start", labels: { boxWidth: 10, boxHeight: 2 } },
        tooltip: { callbacks: { title: ([item]) => new Date(item.parsed.x * 1000).toLocaleString() } },
      },
    },
    plugins: [markLines(marks)],
  });
}

document.addEventListener("htmx:load", () => {
  for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
    if (!Chart.getChart(canvas)) draw(canvas);
  }
});
