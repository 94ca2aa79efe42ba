// The API key, which lasts as long as the tab.

const NAME = "foldwise-key";

export const currentKey = () => sessionStorage.getItem(NAME);

export const onKeyChange = (listener) => addEventListener(NAME, listener);

export function setKey(key) {
  if (key) sessionStorage.setItem(NAME, key);
  else sessionStorage.removeItem(NAME);
  dispatchEvent(new Event(NAME));
}

export function authorization(key) {
  // A header is bytes, and the server compares a key's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(key ?? ""));
  return key ? { Authorization: `Bearer ${bytes}` } : {};
}
