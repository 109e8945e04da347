// A clip: getting it from its node, and playing it over its spectrogram.

import { act, address, request } from "./api.js";
import { h, icon, redraw } from "./dom.js";
import { capital } from "./words.js";

const KEPT = 6;
const downloads = new Map();

export const clipKey = (clip) => `${clip.incident} ${clip.alert}`;

/** Resolves to the addresses of a ready clip's sound and picture. Fetched whole, so every browser can seek. */
export function download(clip) {
  const key = clipKey(clip);
  const file = async (name) => (await request(address(name, { id: clip.incident, alert: clip.alert }))).blob();
  const files = downloads.get(key) ?? Promise.all(["clip.wav", "clip.png"].map(file)).then((blobs) => blobs.map((blob) => URL.createObjectURL(blob)));
  files.catch(() => downloads.delete(key));
  downloads.delete(key);
  downloads.set(key, files);
  for (const [old, urls] of [...downloads].slice(0, -KEPT)) {
    downloads.delete(old);
    urls.then((each) => each.forEach((url) => URL.revokeObjectURL(url)), () => {});
  }
  return files;
}

const note = (...children) => h("div.placeholder", {}, children);

/** `autoplay` holds for the first clip that it shows. */
export function clipPlayer(autoplay) {
  const element = h("div.sound");
  let attempt = 0;
  let failed = false;

  function load(clip) {
    const box = h("div", {}, note(h("span.spinner")));
    download(clip).then((urls) => {
      box.replaceChildren(...controls(...urls, autoplay && box.isConnected, () => (self.played = true)));
      autoplay = false;
    }, () => {
      failed = box.isConnected;
      box.replaceChildren(note(h("p", {}, "The sound did not load. It will when the station answers again.")));
    });
    return box;
  }

  const self = {
    element,
    played: false,
    /** Each call means that the station has just answered, so a failed download is tried again. */
    show(clip, away) {
      if (failed) [failed, attempt] = [false, attempt + 1];
      redraw(element, [clip, away, attempt], () => (clip?.state === "ready" ? load(clip) : absence(clip, away)));
    },
  };
  return self;
}

function absence(clip, away) {
  if (!clip) return note(h("p", {}, "The node offers no sound for this incident."));
  const ask = (text) => h("button.primary", { onclick: () => act("clip", { id: clip.incident, alert: clip.alert }) }, icon("play"), text);
  if (clip.state === "available") return note(ask("Get the sound"), h("p", {}, "A few seconds of it are kept on the node."));
  if (clip.state === "failed") return note(h("p", {}, `No sound came. ${capital(clip.error)}.`), ask("Try again"));
  return note(h("span.spinner"), h("p", {}, away
    ? `${clip.node} is out of touch. It will be asked when it is back.`
    : `Asking ${clip.node}. You can leave this page meanwhile.`));
}

function controls(sound, picture, autoplay, onplay) {
  const audio = h("audio", { controls: true, src: sound, autoplay, onplay });
  const cursor = h("span.cursor");
  function follow() {
    cursor.style.left = `${(100 * audio.currentTime) / audio.duration}%`;
    if (!audio.paused) requestAnimationFrame(follow);
  }
  function playFrom(click) {
    if (!audio.duration) return;
    audio.currentTime = (audio.duration * click.offsetX) / click.target.clientWidth;
    audio.play().catch(() => {}); // it rejects if the ranger moves on at once
  }
  audio.addEventListener("play", follow);
  audio.addEventListener("seeked", follow);
  return [
    h("div.spectrogram", {},
      h("img", { src: picture, alt: "Spectrogram: time runs to the right, and higher sounds are higher up", onclick: playFrom }),
      h("span.scale", { "aria-hidden": "true" }, ["8 kHz", "4", "0"].map((text) => h("span", {}, text))),
      cursor),
    audio,
  ];
}
