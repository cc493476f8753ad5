"use strict";
// What a reader chose on a page lives in its address, so that it survives Back and reload, and can be sent to others.
const inAddress = (name) => new URLSearchParams(location.search).get(name);

// A null value is removed. With `isStep`, Back undoes it.
function putInAddress(name, value, isStep = false) {
  const address = new URL(location);
  if (value === null) address.searchParams.delete(name);
  else address.searchParams.set(name, value);
  history[isStep ? "pushState" : "replaceState"](null, "", address);
}

// A table whose filter and order are kept in the address, as NAME and NAME.sort. A minus there means descending.
function rememberedTable(parent, name, rows, columns, most, firstOrder = "") {
  const place = parent.appendChild(element("div", {}));
  table(place, Array.isArray(rows) ? { rows, count: rows.length } : rows, columns, null, most);
  const headings = [...place.querySelectorAll("th")];
  const orderOf = (heading) => heading.ariaSort && (heading.ariaSort === "descending" ? "-" : "") + heading.textContent;
  const order = inAddress(`${name}.sort`) ?? firstOrder;
  const sorted = headings.find((heading) => heading.textContent === order.replace(/^-/, ""));
  sorted?.click();
  if (sorted && orderOf(sorted) !== order) sorted.click();
  for (const heading of headings) {
    for (const kind of ["click", "keydown"]) heading.addEventListener(kind, () => heading.ariaSort && putInAddress(`${name}.sort`, orderOf(heading)));
  }
  const filter = place.querySelector("input");
  if (!filter) return;
  filter.autocomplete = "off";
  filter.value = inAddress(name) ?? "";
  if (filter.value) filter.dispatchEvent(new Event("input"));
  filter.addEventListener("input", () => putInAddress(name, filter.value || null));
}

const asText = (format) => Object.assign(format, { isText: true });
const wrapping = (...children) => element("span", { className: "wraps" }, ...children);
const wrappedText = asText((text) => wrapping(plain(text)));
const minute = asText((time) => time.slice(0, 16).replace("T", " "));
