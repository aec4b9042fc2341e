// A Plotly figure that follows its width and the colour scheme. Plotly is loaded at first use.

import { fill, h } from "../core/dom.js";
import { shortened } from "../core/format.js";
import { failure } from "../widgets/feedback.js";

const CONFIG = { displayModeBar: false, showTips: false, typesetMath: false };
const COLOURS = ["text", "muted", "line", "surface", "sunken", "accent", "band", "other", "mark"];
const SERIES = 8;
const dark = matchMedia("(prefers-color-scheme: dark)");
let loading;

/** Plotly reads tags and entities in every label, so any name must pass through here. */
export const plain = (name) =>
  String(name).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const short = (name, most = 40) => plain(shortened(name, most));

/** Never a `hovertemplate`, in which a name could hold a `%{field}`. */
export const hover = (texts) => ({ hovertext: texts, hoverinfo: "text" });

export function verticalLine(x, color, dash = "dot") {
  return {
    type: "line",
    x0: x,
    x1: x,
    y0: 0,
    y1: 1,
    yref: "paper",
    line: { color, width: 1, dash },
  };
}

/** The line on which a prediction equals what was observed. */
export const diagonal = ([low, high], theme) => ({
  type: "line",
  layer: "below",
  ...{ x0: low, y0: low, x1: high, y1: high },
  line: { color: theme.muted, width: 1, dash: "dot" },
});

function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The plotting library could not be loaded."));
    };
    document.head.append(h("script", { src: "static/plotly.min.js", onload: resolve, onerror }));
  });
  return loading;
}

function currentTheme() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  return {
    ...Object.fromEntries(COLOURS.map((name) => [name, colour(name)])),
    series: Array.from({ length: SERIES }, (_, index) => colour(`series-${index + 1}`)),
    font: style.fontFamily,
  };
}

function template(theme) {
  const axis = {
    automargin: true,
    // A chart that zooms would trap the finger that scrolls the page.
    fixedrange: true,
    gridcolor: theme.line,
    zeroline: false,
    ticklabelstandoff: 6,
    exponentformat: "SI",
    minexponent: 5,
    ticks: "",
    title: { standoff: 10, font: { size: 12 } },
  };
  const layout = {
    font: { family: theme.font, size: 12, color: theme.muted },
    paper_bgcolor: theme.surface,
    plot_bgcolor: theme.surface,
    colorway: theme.series,
    margin: { l: 8, r: 12, t: 8, b: 8 },
    dragmode: false,
    hovermode: "closest",
    hoverlabel: {
      align: "left",
      bgcolor: theme.text,
      bordercolor: theme.text,
      font: { family: theme.font, size: 12, color: theme.surface },
    },
    legend: { orientation: "h", x: 0, xref: "container", y: 1, yref: "container", yanchor: "top" },
    xaxis: axis,
    yaxis: axis,
  };
  return { layout };
}

class Chart extends HTMLElement {
  #plot = h("div");
  #width = 0;
  #observer = new ResizeObserver(() => {
    // In the next frame, since drawing changes the height that is being observed.
    if (this.clientWidth !== this.#width) requestAnimationFrame(this.redraw);
  });

  connectedCallback() {
    this.append(this.#plot);
    this.#observer.observe(this);
    dark.addEventListener("change", this.redraw);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    dark.removeEventListener("change", this.redraw);
    window.Plotly?.purge(this.#plot);
  }

  redraw = async () => {
    try {
      await loadPlotly();
    } catch (error) {
      return fill(this, failure(error, this.redraw));
    }
    if (!this.#plot.parentNode) fill(this, this.#plot);
    const width = (this.#width = this.clientWidth);
    if (!width) return;
    const theme = currentTheme();
    const { data, layout } = this.figure(theme, width);
    const whole = {
      ...layout,
      width,
      height: this.height,
      template: template(theme),
      uirevision: 1,
    };
    await Plotly.react(this.#plot, data, whole, CONFIG);
    if (this.onpick && this.isConnected) {
      this.#plot.removeAllListeners("plotly_click");
      this.#plot.on("plotly_click", ({ points }) => this.onpick(points[0].customdata));
    }
  };
}
customElements.define("plotly-chart", Chart);

/**
 * `figure(theme, width)` gives Plotly's `{data, layout}`, and is asked again at each `redraw()`.
 * `onpick` is given the `customdata` of a point that is clicked.
 */
export function chart(label, height, figure, onpick) {
  const element = h("plotly-chart", { role: "img", ariaLabel: label, height, figure, onpick });
  element.classList.toggle("pickable", Boolean(onpick));
  // The page must not jump when the chart arrives.
  element.style.minHeight = `${height}px`;
  return element;
}
