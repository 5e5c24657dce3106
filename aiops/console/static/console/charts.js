// Draws each <canvas data-chart='{"kind": ...}'> with Chart.js. The data comes from charts.py.

const PALETTE = ["#6366f1", "#0d9488", "#d97706", "#db2777", "#0284c7", "#65a30d", "#9333ea"];
const MARKS = { bad: "#ef4444", good: "#10b981" };
const GRID = { color: "#8882" };
const compact = new Intl.NumberFormat(language, { notation: "compact", maximumSignificantDigits: 3 });
const percent = new Intl.NumberFormat(language, { style: "percent" });
const legend = (display) => ({ display, position: "bottom", align: "start", labels: { boxWidth: 8, boxHeight: 8 } });

// Vertical lines for the moments that matter: the alert, and each action.
const markLines = (marks) => ({
  id: "marks",
  afterDatasetsDraw({ ctx, chartArea, scales }) {
    ctx.save();
    ctx.setLineDash([4, 3]);
    ctx.font = `600 11px ${Chart.defaults.font.family}`;
    marks.forEach(({ at, label, tone }, index) => {
      const x = scales.x.getPixelForValue(at);
      if (x < chartArea.left - 1 || x > chartArea.right + 1) return;
      const onRight = x > chartArea.left + chartArea.width / 2;
      const y = chartArea.top - 6 - 13 * (index % 2);
      ctx.strokeStyle = ctx.fillStyle = MARKS[tone];
      ctx.stroke(new Path2D(`M${x} ${y - 9} V${chartArea.bottom}`));
      ctx.textAlign = onRight ? "right" : "left";
      ctx.fillText(label, x + (onRight ? -5 : 5), y);
    });
    ctx.restore();
  },
});

const SIZES = ["B", "kB", "MB", "GB", "TB", "PB"];
const digits = new Intl.NumberFormat(language, { maximumSignificantDigits: 3 });

// What to divide the values by, so that the ticks are round in the unit that the sentences use.
function scaleOf(unit, most) {
  const power = Math.min(Math.floor(Math.log2(Math.max(most, 1)) / 10), SIZES.length - 1);
  const scales = {
    bytes: [1024 ** power, ` ${SIZES[power]}`],
    seconds: most < 1 ? [0.001, " ms"] : most < 7200 ? [1, " s"] : most < 172800 ? [3600, " h"] : [86400, " d"],
    share: [0.01, "%"],
    cores: [0.01, "%"],
    per_second: [1, "/s"],
  };
  return scales[unit] ?? [1, ""];
}

function lines({ series, marks, threshold, unit }) {
  const [divisor, suffix] = scaleOf(unit, Math.max(...series.flatMap(({ points }) => points.map(([, y]) => Math.abs(y)))));
  const figure = (value) => (suffix ? digits.format(value) + suffix : compact.format(value));
  const times = series.flatMap(({ points }) => points.map(([at]) => at));
  const [start, last] = [Math.min(...times), Math.max(...times)];
  // An action that came soon after the reading is still worth seeing beside it.
  const end = Math.max(last, ...marks.map(({ at }) => at).filter((at) => at < last + (last - start) / 2));
  const clock = timeFormat(end - start > 172800 ? { dateStyle: "short" } : { timeStyle: end - start < 600 ? "medium" : "short" });
  const datasets = series.map(({ label, points }, index) => ({
    label: label.length > 60 ? `${label.slice(0, 59)}…` : label,
    data: points.map(([x, y]) => ({ x, y: y === null ? null : y / divisor })),
    borderColor: PALETTE[index % PALETTE.length],
    backgroundColor: PALETTE[index % PALETTE.length],
    borderWidth: 2,
    pointRadius: ({ dataIndex }) => (dataIndex === points.length - 1 || points.length < 3 ? 2.5 : 0),
    clip: false,
  }));
  if (typeof threshold.value === "number") {
    const data = [start, end].map((x) => ({ x, y: threshold.value / divisor }));
    datasets.push({ label: threshold.label, data, borderColor: "#888", borderWidth: 1, borderDash: [2, 3], pointRadius: 0 });
  }
  return {
    type: "line",
    data: { datasets },
    options: {
      layout: { padding: { top: marks.length > 1 ? 30 : 17, right: 6 } },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: {
        x: { type: "linear", min: start, max: end, grid: GRID, ticks: { callback: (at) => clock.format(at * 1000), maxTicksLimit: 6, maxRotation: 0, includeBounds: false } },
        y: { beginAtZero: true, grid: GRID, ticks: { callback: figure, maxTicksLimit: 5 } },
      },
      plugins: {
        legend: legend(datasets.length > 1 && series.length <= 6),
        tooltip: { callbacks: { title: ([item]) => formats.full.format(item.parsed.x * 1000), label: ({ dataset, parsed }) => `${dataset.label}: ${digits.format(parsed.y)}${suffix}` } },
      },
    },
    plugins: [markLines(marks)],
  };
}

function bars({ labels, series }, axis = { ticks: { precision: 0, maxTicksLimit: 5 } }, callbacks = {}) {
  const datasets = series.map(({ label, colour, values }) => ({ label, data: values, backgroundColor: colour, maxBarThickness: 56, borderRadius: 2 }));
  return {
    type: "bar",
    data: { labels, datasets },
    options: {
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 16 } },
        y: { stacked: true, grid: GRID, border: { display: false }, ...axis },
      },
      plugins: { legend: legend(series.length > 1), tooltip: { callbacks } },
    },
  };
}

// Bars of equal height, each split by the series' shares of its total.
function shares({ labels, series }) {
  const totals = labels.map((_, at) => series.reduce((sum, { values }) => sum + values[at], 0));
  const scaled = series.map((one) => ({ ...one, values: one.values.map((value, at) => value / (totals[at] || 1)) }));
  const axis = { max: 1, ticks: { callback: (share) => percent.format(share), stepSize: 0.25 } };
  const label = ({ dataset, datasetIndex, dataIndex, raw }) =>
    `${dataset.label}: ${percent.format(raw)} (${series[datasetIndex].values[dataIndex]}/${totals[dataIndex]})`;
  return bars({ labels, series: scaled }, axis, { label });
}

function drawCharts() {
  for (const chart of Object.values(Chart.instances)) {
    if (!chart.canvas.isConnected) chart.destroy();
  }
  for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
    if (Chart.getChart(canvas)) continue;
    const { color, fontFamily } = getComputedStyle(canvas);
    Object.assign(Chart.defaults, { color, animation: false, maintainAspectRatio: false, locale: language });
    Chart.defaults.font.family = fontFamily;
    const data = JSON.parse(canvas.dataset.chart);
    new Chart(canvas, { lines, bars, shares }[data.kind](data));
  }
}
document.addEventListener("htmx:load", drawCharts);
// A canvas keeps the colours that it was drawn with, and a phone changes its theme at dusk.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of Object.values(Chart.instances)) chart.destroy();
  drawCharts();
});
