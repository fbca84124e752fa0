const HELD_S = 1.8;  // in the hold at the end of a loop
const animate = document.getElementById("animate");
const lookup = document.getElementById("lookup");

function play(moving) {
  for (const face of document.querySelectorAll("svg.animated")) {
    face[moving ? "unpauseAnimations" : "pauseAnimations"]();
    face.setCurrentTime(moving ? 0 : HELD_S);
  }
}

function showPerson() {
  const panel = document.querySelectorAll("template.person")[lookup.selectedIndex];
  document.getElementById("person").replaceChildren(document.importNode(panel.content, true));
  play(animate.checked);
}

if (animate) {
  animate.checked = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  animate.addEventListener("change", () => play(animate.checked));
  lookup.addEventListener("change", showPerson);
  addEventListener("load", showPerson);
  addEventListener("beforeprint", () => play(false));
  addEventListener("afterprint", () => play(animate.checked));
}
