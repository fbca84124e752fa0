const AXIS = {automargin: true, gridcolor: "#e8ebee", zeroline: false, title: {standoff: 8}};
const STYLE = {
  layout: {
    colorway: PALETTE,
    font: {family: "system-ui, sans-serif", size: 12, color: "#1d2329"},
    margin: {l: 8, r: 8, t: 24, b: 8},
    legend: {orientation: "h", x: 0, y: 1.02, yanchor: "bottom"},
    hoverlabel: {namelength: -1},
    xaxis: AXIS,
    yaxis: AXIS,
  },
};
// Reports hold personal data, so no button may offer to upload a chart.
const CONFIG = {responsive: true, displaylogo: false, showSendToCloud: false, displayModeBar: false};

// A chart is still, so that a finger on it scrolls the page, unless its layout sets `dragmode`.
function drawChart(element, figure) {
  const layout = {template: STYLE, height: 320, dragmode: false, ...figure.layout};
  return Plotly.newPlot(element, figure.data, layout, {...CONFIG, ...figure.config});
}

// One chart at a time, so that a long page can be read while its lower charts are drawn.
// A chart inside a closed <details> waits until that opens, since it has no width before.
async function drawWaiting(parent) {
  for (const element of parent.querySelectorAll(".chart:not(.js-plotly-plot, details:not([open]) *)")) {
    await drawChart(element, JSON.parse(element.nextElementSibling.textContent));
    await new Promise(resolve => setTimeout(resolve));
  }
}

const chartsDrawn = drawWaiting(document);
document.addEventListener("toggle", event => drawWaiting(event.target), true);
