// Drawing the page from `state`, and what clicks and keys do to it.

const PAGE = 60;
const HUES = [268, 335, 195, 70, 305, 130, 235, 40];
const CURVE_HEIGHT = 80;  // of a timeline's 100; the bars of its hits lie below
const startThreshold = Math.max(data.threshold, data.floor);
const state = { threshold: startThreshold, action: null, file: null, shown: PAGE, current: null, hits: [], saved: "" };
const manyActions = data.actions.length > 1;

const inAction = (item) => state.action === null || item.action === state.action;
const tint = (element, action) => element.style.setProperty("--hue", HUES[action % HUES.length]);
const setText = (selector, text, root) => { $(selector, root).textContent = text; };
const setPath = (selector, path, root) => $(selector, root).setAttribute("d", path);
const box = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;
const scoreText = (score) => score.toFixed(3).replace(/0$/, "");

function fromTemplate(id, action) {
  const element = $(id).content.firstElementChild.cloneNode(true);
  tint(element, action);
  return element;
}

function update(changes) {
  Object.assign(state, changes);
  render();
}

function announce({ file, start, end, score }) {
  const range = file.isStill ? [] : [clock(start) + (end ? ` – ${clock(end)}` : "")];
  $("#playing").hidden = false;
  setText("#playing", [file.name, ...range, ...(score === undefined ? [] : [`score ${score.toFixed(2)}`])].join("  ·  "));
}

function select(moment, options) {
  state.current?.card?.classList.remove("current");
  state.current = moment;
  moment.card?.classList.add("current");
  announce(moment);
  play(moment, options);
}

function step(by) {
  const at = state.hits.indexOf(state.current);
  const next = at < 0 ? 0 : at + by;
  if (!state.hits[next]) return;
  if (next >= state.shown) update({ shown: next + PAGE });
  select(state.hits[next]);
  state.current.card.scrollIntoView({ block: "nearest" });
}

function card(id, moment) {
  const element = fromTemplate(id, moment.action), thumb = $(".thumb", element);
  illustrate(thumb, moment);
  thumb.onclick = () => select(moment);
  thumb.ariaLabel = `Play ${moment.file.label} from ${clock(moment.start)}`;
  setText(".length", moment.file.isStill ? "still" : lasting(moment.end - moment.start), element);
  setText(".where", moment.file.label, element);
  $(".where", element).title = moment.file.name;
  element.classList.toggle("current", moment === state.current);
  return element;
}

function exampleCard(example) {
  const element = card("#example-card", example), name = data.actions[example.action];
  const isCounter = example.verdict === "reject";
  element.classList.toggle("counter", isCounter);
  element.classList.toggle("odd", example.isOdd);
  const plain = isCounter ? `not ${manyActions ? name : "this"}` : manyActions ? name : "";
  setText(".flag", example.isOdd ? "looks different" : plain, element);
  const used = $("input", element);
  used.checked = !markOf(example);
  used.onchange = () => setMark(example, used.checked ? null : "omit");
  return element;
}

function hitCard(hit) {
  const element = card("#hit-card", hit);
  setText(".score", hit.score.toFixed(2) + (manyActions ? ` ${data.actions[hit.action]}` : ""), element);
  setText(".known", isExample(hit) ? "example" : "", element);
  setText(".when", clock(hit.start), element);
  for (const button of element.querySelectorAll(".mark")) {
    button.onclick = () => mark(hit, markOf(hit) === button.value ? null : button.value);
  }
  return showMark(hit, element);
}

function showMark(hit, element) {
  element.dataset.verdict = markOf(hit) ?? "";
  for (const button of element.querySelectorAll(".mark")) button.ariaPressed = button.value === markOf(hit);
  return element;
}

function mark(hit, verdict) {
  setMark(hit, verdict);
  if (hit.card) showMark(hit, hit.card);
  renderReview();
}

function videoRow(search) {
  const { file, action, curve } = search, row = fromTemplate("#video-row", action);
  setText(".where", file.label, row);
  setText(".name small", lasting(file.duration) + (manyActions ? ` · ${data.actions[action]}` : ""), row);
  $(".name", row).title = file.name;
  $(".name", row).onclick = () => update({ file: state.file === file ? null : file, shown: PAGE });
  const steps = curve.map((percent, at) => `V${CURVE_HEIGHT * (1 - percent / 100)}H${(100 * (at + 1)) / curve.length}`);
  for (const part of [".below", ".above"]) setPath(part, `M0 ${CURVE_HEIGHT + 2}${steps.join("")}V${CURVE_HEIGHT + 2}z`, row);
  const timeline = $(".timeline", row);
  const timeAt = (event) => {
    const { left, width } = timeline.getBoundingClientRect();
    return Math.max(0, (file.duration * (event.clientX - left)) / width);
  };
  timeline.onpointermove = (event) => { row.title = clock(timeAt(event), 0); };
  timeline.onclick = (event) => {
    const time = timeAt(event), slack = file.duration / 400;
    const near = search.hits.filter((hit) => hit.start - slack <= time && time < hit.end + slack);
    select(near.sort((a, b) => b.score - a.score)[0] ?? { file, start: time, end: null });
  };
  return row;
}

function renderRow(search) {
  const { row, file, hits } = search, level = CURVE_HEIGHT * (1 - state.threshold), scale = 100 / file.duration;
  row.hidden = !inAction(search);
  row.classList.toggle("chosen", file === state.file);
  row.classList.toggle("empty", !hits.length);
  $(".above", row).style.clipPath = `inset(0 0 ${100 - level}% 0) view-box`;
  setPath(".cut", `M0 ${level}H100`, row);
  setPath(".bars", hits.map(({ start, end }) => box(start * scale, 88, Math.max((end - start) * scale, 0.3), 12)).join(""), row);
  setText(".sum b", hits.length ? counted(hits.length, "hit") : file.isPartial ? "incomplete" : "no hits", row);
  const part = file.isPartial ? [`only ${lasting(file.searched)} searched`] : [];
  setText(".sum small", [...(hits.length ? [lasting(search.seconds)] : []), ...part].join(", "), row);
}

function renderHistogram() {
  const bins = Array(50).fill(0), width = 100 / bins.length;
  for (const hit of ranked) {
    const isCounted = inAction(hit) && hit.replacedAt < state.threshold;
    if (isCounted) bins[Math.min(bins.length - 1, Math.floor(hit.score * bins.length))]++;
  }
  // Logarithmic, or the few good hits would vanish beside the many weak ones.
  const heights = bins.map((count) => (100 * Math.log1p(count)) / Math.log1p(Math.max(1, ...bins)));
  const bars = heights.map((height, at) => box(at * width + 0.2, 100 - height, width - 0.4, height)).join("");
  for (const part of [".below", ".above"]) setPath(`#histogram ${part}`, bars);
  $("#histogram .above").style.clipPath = `inset(0 0 0 ${100 * state.threshold}%) view-box`;
}

function renderThreshold() {
  const chosen = searches.filter(inAction), isChanged = state.threshold !== data.threshold;
  const withHits = new Set(chosen.filter((search) => search.hits.length).map((search) => search.file));
  $("#threshold").value = state.threshold;
  setText("#threshold-value", scoreText(state.threshold));
  setText("#count", number(sum(chosen.map((search) => search.hits.length))));
  setText("#duration", lasting(sum(chosen.map((search) => search.seconds))));
  setText("#with-hits", `${number(withHits.size)} of ${number(queries.length)}`);
  $("#reset").hidden = state.threshold === startThreshold;
  $("#threshold-note").hidden = !isChanged;
  const atFloor = data.floor && state.threshold === data.floor ? "Weaker hits are not in this page. " : "";
  setText("#threshold-note span", `${atFloor}The exports were cut at ${scoreText(data.threshold)}.`);
  setText("#threshold-note b", `--min-score ${scoreText(state.threshold)}`);
  renderHistogram();
}

function renderHits() {
  const candidates = ranked.filter((hit) => inAction(hit) && (!state.file || hit.file === state.file));
  state.hits = candidates.filter((hit) => existsAt(hit, state.threshold));
  const cards = state.hits.slice(0, state.shown).map((hit) => (hit.card ??= hitCard(hit)));
  const drawn = $("#hits").children;
  if (cards.length !== drawn.length || cards.some((each, at) => each !== drawn[at])) $("#hits").replaceChildren(...cards);
  $("#more").hidden = cards.length === state.hits.length;
  setText("#more", `Show more (${number(state.hits.length - cards.length)} left)`);
  $("#everywhere").hidden = !state.file;
  setText("#everywhere", `only ${state.file?.label}  ×`);
  $("#nothing").hidden = cards.length > 0;
  const closest = candidates.length ? ` Lower the threshold to see the best candidate, which scores ${candidates[0].score.toFixed(2)}.` : "";
  setText("#nothing", `Nothing found at ${scoreText(state.threshold)} or more.${closest}`);
}

function renderReview() {
  const count = (verdict) => number([...marks.values()].filter((each) => each === verdict).length);
  setText("#tally", `${count("accept")} accepted, ${count("reject")} rejected`);
  $("#next").hidden = !state.saved;
  setText("#command", `fscal localize --support ~/Downloads/${state.saved} ${otherArguments}`);
}

function render() {
  for (const search of searches) {
    search.hits = search.candidates.filter((hit) => existsAt(hit, state.threshold));
    search.seconds = coveredSeconds(search.hits);
    renderRow(search);
  }
  for (const example of examples) example.card.hidden = !inAction(example);
  for (const chip of $("#actions").children) {
    const chosen = searches.filter((search) => chip.action === null || search.action === chip.action);
    chip.ariaPressed = chip.action === state.action;
    setText("small", number(sum(chosen.map((search) => search.hits.length))), chip);
  }
  renderThreshold();
  renderHits();
  renderReview();
}

function actionChip(name, action) {
  const chip = Object.assign(document.createElement("button"), { className: "chip", action });
  chip.append(name, document.createElement("small"));
  if (action !== null) tint(chip, action);
  chip.onclick = () => update({ action, shown: PAGE });
  return chip;
}

function showCursor() {
  for (const { row, file } of searches) {
    setPath(".cursor", file === player.file ? `M${(100 * playerTime()) / file.duration} 0V100` : "", row);
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const verdict = { a: "accept", r: "reject" }[event.key.toLowerCase()];
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (verdict && state.current?.score !== undefined) {
    mark(state.current, verdict);
    step(1);
  } else if (by && !event.target.matches("#threshold, video")) {
    event.preventDefault();
    step(by);
  }
}

const queries = [...new Set(searches.map((search) => search.file))];
const oddCount = examples.filter((example) => example.isOdd).length;
setText("#searched", `${counted(queries.length, "video")}, ${lasting(sum(queries.map((file) => file.searched)))} searched`);
if (oddCount) setText("#odd", `${counted(oddCount, "example")} unlike the others: check, and untick any mistake.`);
$("#actions").hidden = !manyActions;
$("#actions").append(actionChip("All", null), ...data.actions.map(actionChip));
const oddFirst = [...examples].sort((a, b) => b.isOdd - a.isOdd);
for (const example of oddFirst) $("#examples").append((example.card = exampleCard(example)));
const hasHits = (search) => search.candidates.some((hit) => existsAt(hit, startThreshold));
const hitsFirst = [...searches.filter(hasHits), ...searches.filter((search) => !hasHits(search))];
for (const search of hitsFirst) $("#videos").append((search.row = videoRow(search)));

$("#threshold").oninput = (event) => update({ threshold: Math.max(data.floor, event.target.valueAsNumber) });
$("#reset").onclick = () => update({ threshold: startThreshold });
$("#everywhere").onclick = () => update({ file: null });
$("#more").onclick = () => update({ shown: state.shown + PAGE });
$("#download").onclick = () => {
  update({ saved: downloadMarks() });
  $("#next").scrollIntoView({ block: "nearest" });
};
new IntersectionObserver(([more]) => more.isIntersecting && $("#more").click(), { rootMargin: "400px" }).observe($("#more"));
player.addEventListener("timeupdate", showCursor);
document.addEventListener("keydown", onKey);

render();
if (state.hits.length) select(state.hits[0], { paused: true });
