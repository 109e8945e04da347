// Sending verdicts. Each says what the ranger had seen, and the station refuses it if there is more.

import { post, reason, refresh, toast } from "./api.js";
import { rangerName } from "./device.js";
import { settle } from "./dom.js";
import { count } from "./words.js";

const PER_REQUEST = 400;
const SAID = { real: "marked real", false: "marked false", null: "unmarked" };

/** The verdict that this page last gave to each event, to tell its own changes from another ranger's. */
export const given = new Map();

export const asSeen = (event) => ({ id: event.id, seen: event.version, was: event.verdict });

async function send(verdicts) {
  const result = { changed: [], problem: null };
  let refused = [];
  for (const each of verdicts) given.set(each.id, each.verdict);
  try {
    for (let start = 0; start < verdicts.length; start += PER_REQUEST) {
      const part = verdicts.slice(start, start + PER_REQUEST);
      const answer = await post("verdicts", { verdicts: part, ranger: rangerName() });
      result.changed.push(...part.filter((each) => answer.changed.includes(each.id)));
      refused = refused.concat(answer.refused);
    }
    for (const each of refused) given.delete(each.id);
    if (refused.length) {
      result.problem = verdicts.length === 1 ? `Not saved. ${refused[0].error}`
        : `${count(refused.length, "other")} changed meanwhile, and ${refused.length === 1 ? "was" : "were"} left alone.`;
    }
  } catch (error) {
    result.problem = `${result.changed.length ? "The rest were not" : "Not"} saved. ${reason(error)}`;
  }
  settle();
  refresh();
  return result;
}

/** `seen` come from asSeen(). `reopen` shows a single event again. Resolves to whether all were saved. */
export async function judge(seen, verdict, what, reopen) {
  const { changed, problem } = await send(seen.map((each) => ({ ...each, verdict })));
  async function undo() {
    const back = await send(changed.map((each) => ({ ...each, verdict: each.was, was: each.verdict })));
    toast(back.problem ?? "Undone.", { Undo: back.problem && !back.changed.length && undo });
    if (back.changed.length) reopen?.();
  }
  const done = changed.length > 0 && `${what ?? count(changed.length, "event")} ${SAID[verdict]}.`;
  toast([done, problem].filter(Boolean).join(" ") || `Already ${SAID[verdict]}.`, { Open: done && verdict === "real" && reopen, Undo: done && undo });
  return !problem;
}
