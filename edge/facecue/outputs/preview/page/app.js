// Asks for the state once a second, and for each frame in turn, while the page is visible.
// Text from the service is only ever assigned to textContent.

const element = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const request = (path, options) => fetch(path, { signal: AbortSignal.timeout(8000), ...options });
const compact = new Intl.NumberFormat(undefined, { notation: "compact" });

let state = null; // null while the service cannot be reached
const cards = new Map();

function write(id, text) {
  // Rewriting the same text would make a screen reader repeat it.
  if (element(id).textContent !== text) element(id).textContent = text;
}

function box([left, top, width, height], caption) {
  const frame = document.createElement("div");
  for (const [side, fraction] of Object.entries({ left, top, width, height })) {
    frame.style[side] = `${100 * fraction}%`;
  }
  frame.appendChild(document.createElement("span")).textContent = caption;
  return frame;
}

function span(seconds) {
  if (seconds < 60) return `${Math.max(1, Math.round(seconds))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} d`;
}

function card(visit) {
  if (!cards.has(visit.id)) {
    cards.set(visit.id, element("visit").content.firstElementChild.cloneNode(true));
  }
  const item = cards.get(visit.id);
  const [image, when, length] = item.children;
  const source = `visits/${visit.id}.jpg?shot=${visit.shots}`;
  if (visit.shots && image.getAttribute("src") !== source) image.src = source;
  const here = visit.duration_seconds === null;
  item.classList.toggle("here", here);
  when.textContent = `${span(visit.seconds_ago)} ago`;
  when.title = new Date(Date.now() - 1000 * visit.seconds_ago).toLocaleString();
  length.textContent = here ? "here now" : `stayed ${span(visit.duration_seconds)}`;
  return item;
}

function condition() {
  if (!state) return ["No connection", "The service cannot be reached"];
  if (state.paused) return ["Paused", "Detection is paused"];
  return state.online ? ["Live", null] : ["Offline", "The camera is offline"];
}

const isLive = () => condition()[0] === "Live";

function show() {
  const [badge, curtain] = condition();
  write("badge", badge);
  element("badge").className = badge.toLowerCase();
  if (curtain) {
    write("curtain", curtain);
    element("curtain").hidden = false;
  }
  write("problem", state?.problem ?? "");
  element("problem").hidden = !state?.problem;
  const present = state?.visits.filter((visit) => visit.duration_seconds === null);
  write("count", isLive() ? String(present.length) : "–");
  write("fps", isLive() ? state.fps.toFixed(1) : "–");
  write("latency", isLive() ? `${Math.round(state.latency_ms)} ms` : "–");
  write("dropped", state ? compact.format(state.dropped_frames) : "–");
  element("pause").disabled = !state;
  if (!state) return;

  document.title = `${state.name} · facecue`;
  write("name", state.name);
  write("pause", state.paused ? "Resume detection" : "Pause detection");
  element("zones").replaceChildren(...state.zones.map((zone) => box(zone, "ignored")));
  element("visits").replaceChildren(...state.visits.map(card));
  element("nobody").hidden = state.visits.length > 0;
  for (const [id, item] of cards) if (!item.isConnected) cards.delete(id);
}

async function refresh() {
  try {
    const response = await request("state");
    if (response.status === 401) location.reload();
    state = await response.json();
  } catch {
    state = null;
  }
  show();
}

async function drawFrame() {
  const response = await request("frame.jpg");
  const bitmap = await createImageBitmap(await response.blob());
  const canvas = element("picture");
  canvas.width = bitmap.width;
  canvas.height = bitmap.height;
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  element("view").style.setProperty("--aspect", bitmap.width / bitmap.height);
  bitmap.close();
  const faces = JSON.parse(response.headers.get("X-Faces"));
  element("faces").replaceChildren(...faces.map((face) => box(face, face[4].toFixed(2))));
  element("curtain").hidden = isLive();
}

async function followState() {
  for (;;) {
    if (!document.hidden) await refresh();
    await sleep(1000);
  }
}

async function followFrames() {
  for (;;) {
    if (document.hidden || !isLive()) await sleep(200);
    else await drawFrame().catch(() => sleep(500));
  }
}

element("pause").addEventListener("click", async () => {
  await request("paused", { method: "PUT", body: String(!state.paused) }).catch(() => {});
  await refresh();
});

followState();
followFrames();
