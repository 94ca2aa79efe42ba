// Shown in place of any page while the server wants a key.

import { ApiError, call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { setKey } from "../lib/key.js";
import { field, form, input, submitButton } from "../parts/fields.js";

const REFUSALS = {
  401: "That key is not valid. Check it, and try again.",
  403: "That key may only predict. These pages need an admin key.",
};

export function signInPage() {
  const secret = input("", { type: "password", autocomplete: "current-password", autofocus: true });

  async function signIn() {
    const key = secret.value.trim();
    try {
      await call("jobs", { query: { limit: 0 }, key });
    } catch (error) {
      throw new ApiError({ detail: REFUSALS[error.status] ?? error.message, field: "key" });
    }
    setKey(key);
  }

  return h(
    "div.card.narrow",
    h("h1", "Sign in"),
    h("p.muted", "This server needs an admin key. It is kept in this tab until you close it."),
    form(
      signIn,
      field("API key", secret, {
        path: "key",
        hint: ["The server’s ", h("code", "FOLDWISE_API_KEY"), ", or any other admin key."],
      }),
      submitButton("Sign in"),
    ),
  );
}
