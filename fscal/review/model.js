// The results, and how their numbers are written. Examples and hits are both "moments":
// a file, an action, the range to play (start, end) and the action's own range (from, to).

const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector, root = document) => root.querySelector(selector);

// The page holds only relative addresses. Marks and commands need full paths, which follow from its own.
function pathAt(url) {
  const { host, pathname } = new URL(url, location.href);
  const bytes = unescape(pathname.replace(/(.)\/$/, "$1"));
  const path = new TextDecoder().decode(Uint8Array.from(bytes, (letter) => letter.charCodeAt(0)));
  if (/^\/[a-z]:/i.test(path)) return path.slice(1).replaceAll("/", "\\");
  return host ? `//${host}${path}` : path;
}
for (const file of data.files) file.path = pathAt(file.urls[0]);

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
const otherArguments = data.otherArguments.map(([text, url]) => quoted(text + (url ? pathAt(url) : ""))).join(" ");

const searches = data.searches.map(({ file, action, curve, hits, searched, isPartial }) => {
  const search = { file: Object.assign(data.files[file], { searched, isPartial }), action, curve };
  search.candidates = hits.map(([start, end, from, to, score, completeAt, replacedAt, picture]) => (
    { file: search.file, action, start, end, from, to, score, completeAt, replacedAt, picture }
  ));
  return search;
});
const ranked = searches.flatMap((search) => search.candidates).sort((a, b) => b.score - a.score);
const examples = data.examples.map((example) => (
  { ...example, file: data.files[example.file], from: example.start, to: example.end }
));

const existsAt = (hit, threshold) => hit.replacedAt < threshold && threshold <= hit.completeAt;

const isExample = (hit, among = examples) => among.some(({ file, action, verdict, from, to }) => (
  file.path === hit.file.path && action === hit.action && verdict === "accept"
  && 2 * (Math.min(to, hit.to) - Math.max(from, hit.from)) > hit.to - hit.from
));

// Hits come in time order; time that several of them share counts once.
function coveredSeconds(hits) {
  let total = 0, reached = 0;
  for (const { start, end } of hits) {
    total += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return total;
}

function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const hours = Math.floor(rounded / 3600), minutes = Math.floor(rounded / 60) % 60;
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

function lasting(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const [count, large, small] = seconds < 3599.5 ? [seconds, "min", "s"] : [seconds / 60, "h", "min"];
  return `${Math.floor(Math.round(count) / 60)} ${large} ${Math.round(count) % 60} ${small}`;
}

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

// A file's name, with as many of its folders as tell it from the others.
function nameFiles(files) {
  const tail = (file, depth) => file.path.split(/[\\/]/).slice(-depth).join("/");
  for (let depth = 1, unnamed = files; unnamed.length; depth++) {
    const paths = new Map();
    for (const file of unnamed) {
      file.label = tail(file, depth);
      paths.set(file.label, (paths.get(file.label) ?? new Set()).add(file.path));
    }
    unnamed = unnamed.filter((file) => paths.get(file.label).size > 1 && depth < 32);
  }
}
nameFiles(data.files);
