// Building elements. A string is always text, never markup.

let ids = 0;

/** `h("a.button", { href }, "Open")`. The attributes are optional; a function is a listener. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, content);
}

/** Replaces an element's children. Lists are flattened; null, false and "" are left out. */
export function fill(element, ...content) {
  element.replaceChildren();
  for (const child of content.flat(Infinity)) {
    if (child != null && child !== false && child !== "") element.append(child);
  }
  return element;
}

/** Sets custom properties, since the Content-Security-Policy forbids `style` attributes. */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    element.style.setProperty(`--${name}`, value);
  }
  return element;
}

export const button = (label, onclick, look) =>
  h("button", { type: "button", class: look, onclick }, label);

export const newId = () => `id-${++ids}`;

/** Tells a form of an edit that was not typed, such as the removal of a row. */
export const changed = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

/** Names the browser's tab after the page's heading. */
export function nameTab() {
  document.title = `${document.querySelector("h1").textContent} · Foldwise`;
}

/** Builds the page on show again, from what the server now holds. */
export const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));

export function go(path) {
  location.hash = path;
}
