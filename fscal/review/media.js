// Playing moments, and drawing the thumbnails that the page does not carry.

const PATIENCE_MS = 15000;

// Whether `event` comes before an error, and in time.
function awaitEvent(element, event) {
  return new Promise((resolve) => {
    const listening = new AbortController();
    const finish = (arrived) => { listening.abort(); clearTimeout(timer); resolve(arrived); };
    const timer = setTimeout(finish, PATIENCE_MS, false);
    element.addEventListener(event, () => finish(true), { signal: listening.signal });
    element.addEventListener("error", () => finish(false), { signal: listening.signal });
  });
}

// Whether a <video> or <img> could open the file at one of its addresses.
async function open(element, file, isWanted = () => true) {
  if (element.file === file && !element.error) return true;
  element.file = null;
  for (const url of file.urls) {
    element.src = url;
    const loaded = await awaitEvent(element, file.isStill ? "load" : "loadeddata");
    if (!isWanted()) return false;
    // A browser that lacks the video's codec may still open the file, for its sound.
    if (loaded && (element.videoWidth || element.naturalWidth)) {
      element.file = file;
      // A file's clock may start late. A browser that keeps to it starts late too, or counts the wait in.
      const keepsClock = element.currentTime > 0 || element.duration > file.duration + file.origin / 2;
      element.origin = keepsClock ? file.origin : 0;
      return true;
    }
  }
  return false;
}

// Chromium cannot seek an MP4 past its length, even where the clock starts later than that.
const reaches = (element, seconds) => !(element.origin + seconds > element.duration);

const player = $("#player");
const playerTime = () => player.currentTime - player.origin;
let request = null;

function showOnScreen(element, note = "") {
  for (const each of [player, $("#still")]) each.hidden = each !== element;
  $("#screen-note").textContent = note;
  $("#screen-note").hidden = !note;
}

function showUnplayable({ file, start, picture }) {
  if (picture) Object.assign($("#still"), { file: null, src: picture });
  const advice = "Open it in a video player at " + clock(start) + ", or add --export clips for playable copies.";
  const note = `This browser cannot play ${file.label} (${file.codec}), or the file has moved. ${advice}`;
  showOnScreen(picture && $("#still"), file.isStill && picture ? "" : note);
}

async function play(moment, { paused = false } = {}) {
  const mine = (request = { ...moment, stopAt: null });
  const element = moment.file.isStill ? $("#still") : player;
  player.pause();
  const opened = await open(element, moment.file, () => request === mine);
  if (request !== mine) return;
  if (!opened || !reaches(element, moment.start)) return showUnplayable(moment);
  showOnScreen(element);
  if (element !== player) return;
  player.currentTime = player.origin + moment.start;
  mine.stopAt = moment.end;
  // Rejected when the next click pauses it first.
  if (!paused) player.play().catch(() => {});
}

// `timeupdate` comes only four times a second, too seldom to stop a short hit at its end.
function stopAtEnd() {
  if (request.stopAt && playerTime() >= request.stopAt) {
    request.stopAt = null;
    player.pause();
  }
  if (!player.paused) requestAnimationFrame(stopAtEnd);
}
player.addEventListener("play", stopAtEnd);
player.addEventListener("error", () => player.file && showUnplayable(request));

// Thumbnails are drawn only while they are on screen, by a few hidden players.
const waiting = new Set();
const idlePainters = Array.from({ length: 3 }, () => (
  Object.assign(document.createElement("video"), { muted: true, preload: "auto" })
));

async function paint(thumb, video) {
  const { file, from } = thumb.moment, to = Math.min(thumb.moment.to, file.duration);
  const source = file.isStill ? new Image() : video;
  file.isUnplayable ||= !(await open(source, file));
  if (file.isUnplayable || !reaches(source, (from + to) / 2)) return false;
  if (source === video) {
    video.currentTime = video.origin + (from + to) / 2;
    if (!(await awaitEvent(video, "seeked"))) return false;
  }
  const { left = 0, top = 0, width = source.videoWidth ?? source.width, height = source.videoHeight ?? source.height } = data.crop ?? {};
  const zoom = Math.min(384 / width, 216 / height);
  const canvas = Object.assign(document.createElement("canvas"), { width: width * zoom, height: height * zoom });
  canvas.getContext("2d").drawImage(source, left, top, width, height, 0, 0, canvas.width, canvas.height);
  thumb.prepend(canvas);
  return true;
}

function paintWaiting() {
  for (const thumb of waiting) {
    const video = idlePainters.pop();
    if (!video) return;
    waiting.delete(thumb);
    onScreen.unobserve(thumb);
    paint(thumb, video).then((painted) => {
      thumb.classList.toggle("blank", !painted);
      idlePainters.push(video);
      paintWaiting();
    });
  }
}

const onScreen = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) isIntersecting ? waiting.add(target) : waiting.delete(target);
  paintWaiting();
}, { rootMargin: "300px" });

function illustrate(thumb, moment) {
  thumb.moment = moment;
  if (moment.picture) thumb.prepend(Object.assign(new Image(), { src: moment.picture, alt: "" }));
  else onScreen.observe(thumb);
}
