// Making elements. Text only ever goes in as text.

/** The elements of body.html, by id. */
const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const link = (place, className, ...children) =>
  Object.assign(element("a", className, ...children), { href: hashOf(place) });
const button = (className, onclick, ...children) =>
  Object.assign(element("button", className, ...children), { onclick });
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function fillTabs(list, labels, choose) {
  const tab = (label, index) =>
    Object.assign(
      button("", () => choose(index), label),
      { role: "tab" },
    );
  list.replaceChildren(...labels.map(tab));
  list.onkeydown = (event) => {
    const tabs = [...list.children];
    const index = tabs.indexOf(event.target);
    const next = { ArrowRight: index + 1, ArrowLeft: index - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    tabs.at(next % tabs.length).focus();
    document.activeElement.click();
  };
}

function selectTab(list, chosen) {
  for (const [index, tab] of [...list.children].entries()) {
    Object.assign(tab, { ariaSelected: `${index === chosen}`, tabIndex: index === chosen ? 0 : -1 });
  }
}
