const moments = {{ moments | script_json }};
const [timeline, seating, cursor] = ["timeline", "seating", "cursor"].map(id => document.getElementById(id));
const whole = [moments.start, moments.start + moments.regime.length * moments.step];

// The timeline's date axis counts seconds of the meeting as seconds since 1970 in UTC, wherever the reader is.
const toAxis = seconds => new Date(1000 * seconds).toISOString().slice(0, -1).replace("T", " ");
const fromAxis = value => timeline._fullLayout.xaxis.r2l(value) / 1000;
const clock = seconds => toAxis(seconds).slice(seconds >= 3600 ? 11 : 14, 21);
const cursorTime = () => moments.start + (cursor.valueAsNumber + 0.5) * moments.step;

function isolated(text) {
  return Object.assign(document.createElement("bdi"), {textContent: text});
}

async function showMoment() {
  const bin = cursor.valueAsNumber, change = {};
  moments.arrows.forEach(([viewer, target], index) => {
    change[`annotations[${index}].visible`] = moments.gaze[viewer][bin] === target;
    change[`annotations[${index}].opacity`] = moments.gazePercent[viewer][bin] / 100;
  });
  const looks = moments.people.map((name, person) => {
    const target = moments.gaze[person][bin], speaks = moments.speaking[person][bin], item = document.createElement("li");
    change[`shapes[${person}].fillcolor`] = speaks ? PALETTE[person] : "#fff";
    item.append(isolated(name), speaks ? " speaks and" : "", ...(target === person ? [" looks away"] : [" looks at ", isolated(moments.people[target])]));
    item.append(` (${moments.gazePercent[person][bin]}%)`);
    return item;
  });
  document.getElementById("looks").replaceChildren(...looks);
  document.getElementById("time").textContent = clock(moments.start + bin * moments.step);
  document.getElementById("regime").textContent = `${moments.phrases[moments.regime[bin]]} (${moments.regimePercent[bin]}%)`;
  const x = toAxis(cursorTime());
  await Promise.all([Plotly.relayout(seating, change), Plotly.relayout(timeline, {"shapes[0].x0": x, "shapes[0].x1": x})]);
}

function zoom(factor) {
  const [from, to] = timeline.layout.xaxis.range.map(fromAxis);
  const width = Math.min(Math.max((to - from) * factor, 10 * moments.step), whole[1] - whole[0]);
  const start = Math.min(Math.max(cursorTime() - width / 2, whole[0]), whole[1] - width);
  return Plotly.relayout(timeline, {"xaxis.range": [start, start + width].map(toAxis)});
}

function followPointer(event) {
  const area = event.target.closest(".nsewdrag")?.getBoundingClientRect();
  if (!area || (event.type === "pointermove" && event.buttons)) return;
  const [from, to] = timeline.layout.xaxis.range.map(fromAxis);
  const bin = Math.floor((from + (to - from) * (event.clientX - area.left) / area.width - moments.start) / moments.step);
  if (bin !== cursor.valueAsNumber) {
    cursor.value = bin;
    showMoment();
  }
}

const timelineReady = chartsDrawn.then(async () => {
  // On a touch screen a drag must scroll the page, so the buttons zoom.
  if (matchMedia("(pointer: coarse)").matches) await Plotly.relayout(timeline, {dragmode: false});
  const narrow = matchMedia("(max-width: 50rem)");
  const fit = () => Plotly.relayout(seating, {height: narrow.matches ? 170 : 260, width: null});
  narrow.addEventListener("change", fit);
  await fit();
  timeline.addEventListener("pointermove", followPointer);
  timeline.addEventListener("pointerdown", followPointer);
  cursor.addEventListener("input", () => {
    const [from, to] = timeline.layout.xaxis.range.map(fromAxis);
    if (cursorTime() < from || cursorTime() > to) zoom(1);
    showMoment();
  });
  for (const button of document.querySelectorAll(".zoom button")) {
    button.addEventListener("click", () => zoom(Number(button.value)));
  }
  await showMoment();
});
