const data = {{ viewer.data | script_json }};
const unpack = text => Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
const [regime, regimePercent] = [data.regime, data.regimePercent].map(unpack);
const [gaze, gazePercent, speaking] = [data.gaze, data.gazePercent, data.speaking].map(series => series.map(unpack));
const blocks = data.blocks.map(rows => rows.map(row => ({...row, values: unpack(row.values)})));
const [plot, line, selection, cursor, pin, wanted] =
  ["plot", "line", "selection", "cursor", "pin", "wanted"].map(id => document.getElementById(id));
const BINS = regime.length, FEWEST_BINS = Math.min(20, BINS), DRAG_PX = 8, TICK_PX = 70;
const TICKS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200];

let view = {from: 0, width: BINS};  // in bins
let press = null;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const timeOf = bin => data.start + bin * data.step;
const pinned = () => pin.ariaPressed === "true";
const sureness = percent => `(${percent > 99 ? ">99" : percent}%)`;

function clock(seconds, tenths) {
  const text = new Date(Math.round(1000 * Math.abs(seconds))).toISOString().slice(11, tenths ? 21 : 19);
  return (seconds < 0 ? "-" : "") + text.replace(/^00:0?|^0/, "");
}

// A pixel is the mean of the bins under it. It stays clear, over a hatched ground, where none of them was seen.
function drawRows() {
  const width = Math.max(Math.round(plot.clientWidth * devicePixelRatio), 1);
  document.querySelectorAll("#timeline canvas").forEach((canvas, block) => {
    const image = new ImageData(width, canvas.height);
    blocks[block].forEach(({colour, values}, row) => {
      for (let x = 0; x < width; x++) {
        const first = Math.floor(view.from + view.width * x / width);
        const last = Math.max(first + 1, Math.floor(view.from + view.width * (x + 1) / width));
        let total = 0, count = 0;
        for (let bin = first; bin < last; bin++) {
          if (values[bin] !== data.unseen) [total, count] = [total + values[bin], count + 1];
        }
        if (count) image.data.set([...colour.map(part => 255 + (part - 255) * total / count / 100), 255], 4 * (row * width + x));
      }
    });
    canvas.width = width;
    canvas.getContext("2d").putImageData(image, 0, 0);
  });
}

function drawTicks() {
  const from = timeOf(view.from), span = view.width * data.step;
  const step = TICKS_S.find(seconds => seconds / span * plot.clientWidth >= TICK_PX) ?? TICKS_S.at(-1);
  for (const ticks of document.querySelectorAll(".ticks")) {
    ticks.replaceChildren();
    for (let time = step * Math.ceil(from / step); time < from + span; time += step) {
      ticks.append(element("span", {style: `left: ${100 * (time - from) / span}%`}, clock(time)));
    }
  }
}

function placeLine() {
  const share = (cursor.valueAsNumber + 0.5 - view.from) / view.width;
  line.hidden = share < 0 || share > 1;
  line.style.left = `${100 * share}%`;
}

function setView(from, width) {
  width = clamp(width, FEWEST_BINS, BINS);
  view = {from: clamp(from, 0, BINS - width), width};
  drawRows();
  drawTicks();
  placeLine();
}

function zoom(factor) {
  const width = clamp(view.width * factor, FEWEST_BINS, BINS);
  setView(cursor.valueAsNumber + 0.5 - width / 2, width);
}

function describe(person, bin) {
  const target = gaze[person][bin], percent = gazePercent[person][bin], speaks = speaking[person][bin];
  const looks = percent === data.unseen ? ["is not seen"]
    : target === person ? [`looks away ${sureness(percent)}`]
    : ["looks at ", element("bdi", {}, data.targets[target]), ` ${sureness(percent)}`];
  return element("li", {}, element("bdi", {}, data.people[person]), speaks ? " speaks and " : " ", ...looks);
}

function show(bin) {
  cursor.value = bin;
  bin = cursor.valueAsNumber;
  const phrase = regimePercent[bin] === data.unseen ? "not seen" : `${data.phrases[regime[bin]]} ${sureness(regimePercent[bin])}`;
  document.getElementById("time").textContent = clock(timeOf(bin), true);
  document.getElementById("regime").textContent = phrase;
  document.getElementById("looks").replaceChildren(...data.people.map((_, person) => describe(person, bin)));
  cursor.ariaValueText = `${clock(timeOf(bin), true)}, ${phrase}`;
  document.querySelectorAll("#table circle").forEach((seat, person) => seat.style.fillOpacity = speaking[person][bin]);
  for (const arrow of document.querySelectorAll("#table line")) {
    const person = Number(arrow.dataset.from), percent = gazePercent[person][bin];
    arrow.style.opacity = gaze[person][bin] === Number(arrow.dataset.to) && percent !== data.unseen ? percent / 100 : 0;
  }
  placeLine();
}

// The address keeps a pinned moment, so that a bookmark or a link comes back to it.
function setPin(on) {
  pin.ariaPressed = String(on);
  pin.textContent = on ? "Unpin" : "Pin";
  line.classList.toggle("pinned", on);
  history.replaceState(null, "", on ? `#t=${timeOf(cursor.valueAsNumber).toFixed(2)}` : "#over-time");
}

function goTo(seconds) {
  const bin = Math.floor((seconds - data.start + 0.006) / data.step);
  if (!(bin >= 0 && bin <= BINS)) return false;
  show(bin);
  setPin(true);
  zoom(Math.min(1, 120 / data.step / view.width));
  return true;
}

const shareAt = event => clamp((event.clientX - plot.getBoundingClientRect().left) / plot.clientWidth, 0, 1);
const binAt = share => view.from + share * view.width;

plot.addEventListener("pointerdown", event => {
  if (event.button) return;
  press = {share: shareAt(event), from: view.from, dragged: false};
  plot.setPointerCapture(event.pointerId);
});
plot.addEventListener("pointermove", event => {
  const share = shareAt(event);
  if (!press) {
    if (!pinned()) show(Math.floor(binAt(share)));
  } else if (press.dragged ||= Math.abs(share - press.share) * plot.clientWidth > DRAG_PX) {
    if (event.pointerType === "mouse") {
      selection.hidden = false;
      selection.style = `left: ${100 * Math.min(share, press.share)}%; width: ${100 * Math.abs(share - press.share)}%`;
    } else {
      setView(press.from + (press.share - share) * view.width, view.width);
    }
  }
});
plot.addEventListener("pointerup", event => {
  const share = shareAt(event);
  if (press && !press.dragged) {
    show(Math.floor(binAt(share)));
    setPin(true);
  } else if (press && event.pointerType === "mouse") {
    setView(binAt(Math.min(share, press.share)), Math.abs(share - press.share) * view.width);
  }
});
plot.addEventListener("lostpointercapture", () => [press, selection.hidden] = [null, true]);

cursor.max = BINS - 1;
cursor.addEventListener("input", () => {
  show(cursor.valueAsNumber);
  if (line.hidden) zoom(1);
});
cursor.addEventListener("change", () => setPin(true));
pin.addEventListener("click", () => setPin(!pinned()));
for (const button of document.querySelectorAll("button.zoom")) {
  button.addEventListener("click", () => zoom(Number(button.value)));
}
wanted.addEventListener("input", () => wanted.setCustomValidity(""));
document.getElementById("go").addEventListener("submit", event => {
  event.preventDefault();
  const text = wanted.value.normalize("NFKC").trim().replace(",", ".");
  const seconds = text.replace(/^-/, "").split(":").reduce((total, part) => 60 * total + Number(part || NaN), 0);
  if (!goTo(text.startsWith("-") ? -seconds : seconds)) {
    wanted.setCustomValidity(`Give a time from ${clock(timeOf(0))} to ${clock(timeOf(BINS))}.`);
    wanted.reportValidity();
  }
});

show(BINS >> 1);
new ResizeObserver(() => setView(view.from, view.width)).observe(plot);
if (location.hash.startsWith("#t=") && goTo(Number(location.hash.slice(3)))) {
  document.querySelector(".viewer").scrollIntoView();
}
