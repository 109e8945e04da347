// Signing in and out, and the ranger's name.

import { get, hideToast, post, reason } from "./api.js";
import { rangerName, remember } from "./device.js";
import { h, labelled } from "./dom.js";

let signedOut = false;

const leave = h("button", { hidden: true }, "Sign out");

// Asked now, since the station may be out of reach when the button is pressed.
function learnHowToSignOut() {
  get("session").then(({ signed_out_cookie: cookie }) => {
    leave.hidden = !cookie;
    leave.onclick = () => signOut(cookie);
  }, () => signedOut || setTimeout(learnHowToSignOut, 5000));
}
learnHowToSignOut();

export const signOutButton = () => leave;

export const isSignedOut = () => signedOut;

export function nameField(required = false) {
  const oninput = (event) => remember("ranger", event.target.value.trim());
  return labelled("Your name, which other rangers see",
    h("input", { value: rangerName(), maxlength: 40, autocomplete: "name", required, oninput }));
}

/** The cookie tells the station to end the session when it is next reached, so this works offline too. */
function signOut(cookie) {
  document.cookie = `${cookie}=1; path=/; max-age=${90 * 86_400}; samesite=strict`;
  askForPassword();
  post("logout", {}).catch(() => {});
}

export function askForPassword() {
  const password = h("input", { type: "password", autocomplete: "current-password", required: true });
  const failure = h("p.failure", { role: "alert" });
  async function signIn(event) {
    event.preventDefault();
    try {
      await post("login", { password: password.value });
      location.reload();
    } catch (error) {
      failure.textContent = reason(error);
    }
  }
  signedOut = true;
  hideToast();
  document.title = "Forest station";
  for (const element of document.querySelectorAll("nav, #bars")) element.remove();
  document.querySelector("main").replaceChildren(
    h("form.card.login", { onsubmit: signIn },
      h("h1", {}, "Sign in"), labelled("The station's password", password), nameField(), h("button.primary", {}, "Sign in"), failure));
  password.focus();
}
