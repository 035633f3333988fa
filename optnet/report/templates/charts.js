"use strict";
const axis = {
  automargin: true, gridcolor: "#e9edf3", linecolor: "#c5cfdd", zerolinecolor: "#c5cfdd", showline: true,
  exponentformat: "power", minexponent: 6, minorloglabels: "complete", title: { standoff: 8 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3a4657" },
    colorway: ["#2563c9", "#e08a1e", "#1f9d74", "#cf3b3b", "#8458c9", "#2aa5c4", "#b8569c", "#6b7686"],
    margin: { l: 56, r: 16, t: 16, b: 44 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    hovermode: "closest",
    autotypenumbers: "strict",
    xaxis: axis,
    yaxis: axis,
  },
};
const config = {
  responsive: true, displaylogo: false, typesetMath: false, showSendToCloud: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "sendChartToCloud"],
};

for (const figure of document.querySelectorAll("figure.chart")) {
  const { traces, layout, choices } = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  const menu = figure.querySelector("select");
  plot.style.height = `${layout.height ?? (figure.matches(".wide") ? 540 : 340)}px`;
  for (const name of ["x", "y"]) {
    // Plotly would put ticks between small counts.
    const values = [...traces, ...choices.flat()].flatMap((trace) => trace[name] ?? [NaN]);
    const axis = (layout[`${name}axis`] ??= {});
    if (!axis.type && !axis.range && values.every((value) => Number.isInteger(value) && value >= 0 && value <= 8)) {
      axis.dtick ??= 1;
    }
  }
  // One uirevision keeps the reader's zoom while the choice changes.
  const draw = () => Plotly.react(
    plot, [...traces, ...(choices[menu?.value] ?? [])], structuredClone({ template, uirevision: 1, ...layout }), config,
  );
  menu?.addEventListener("change", draw);
  draw();
}
