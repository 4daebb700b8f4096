// The user's verdicts, and the table of examples that they download as.

const STORE = `fscal marks 1 ${data.key}`;
const identity = ({ file, action, from, to }) => JSON.stringify([file.path, from, to, data.actions[action]]);

// Storage can be switched off; marks then last as long as the page.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

// "accept" or "reject" for a hit, "omit" for an example.
const marks = new Map(withStorage((storage) => JSON.parse(storage.getItem(STORE))));
const markKey = (moment) => (moment.verdict ? "example " : "") + identity(moment);
const markOf = (moment) => marks.get(markKey(moment));

function setMark(moment, mark) {
  if (mark) marks.set(markKey(moment), mark);
  else marks.delete(markKey(moment));
  withStorage((storage) => storage.setItem(STORE, JSON.stringify([...marks])));
}

// The apostrophe keeps a spreadsheet from running a name as a formula.
const textCell = (text) => `"${/^['\s]*[=+\-@]/.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;

// It holds the present examples too, so that it is all the next search needs.
function marksTable() {
  const kept = examples.filter((example) => !markOf(example));
  // Accepting an example's own hit must not make that example count twice.
  const marked = ranked.filter((hit) => markOf(hit) && !(markOf(hit) === "accept" && isExample(hit, kept)));
  const rows = [...kept, ...marked].map((moment) => {
    const { file, from, to, action, verdict } = moment;
    const range = from === 0 && to === file.duration ? ["", ""] : [from, to];
    return [textCell(file.path), ...range, textCell(data.actions[action]), verdict ?? markOf(moment)].join(",");
  });
  return ["\ufeffvideo,start,end,action,verdict", ...rows, ""].join("\r\n");
}

// A new name each time: a browser would save a second marks.csv under another, and the old one be read.
function downloadMarks() {
  const now = new Date(Date.now() - 60000 * new Date().getTimezoneOffset());
  const name = `marks-${now.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}.csv`;
  const href = URL.createObjectURL(new Blob([marksTable()], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  return name;
}
