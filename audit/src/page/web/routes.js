// The address says what is shown, so that Back, a reload and a copied link all lead to the same view.

let listScroll = 0;
let latestVisit = 0;

const currentPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function hashOf(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => (value ?? "") !== ""))}`;
}

function go(place, { hit, replaces = Boolean(hit) } = {}) {
  history[replaces ? "replaceState" : "pushState"](null, "", hashOf(place));
  show(hit);
}

async function show(hit) {
  const [place, visit] = [currentPlace(), ++latestVisit];
  const call = index.kind === "record" ? index.calls[0] : callsByKey.get(place.call);
  const wasListing = !ui.overview.hidden;
  if (wasListing) listScroll = scrollY;
  leaveOutput();
  if (call && opened?.call !== call) await openCall(call);
  if (visit !== latestVisit) return;
  ui.overview.hidden = Boolean(call);
  ui.call.hidden = !call;
  if (call) {
    const { view, outcome, q } = place;
    Object.assign(ui.back, { hidden: index.kind === "record", href: hashOf({ view, outcome, q }) });
    if (opened.facts) showOutput(place, hit);
  } else {
    showOverview(place);
  }
  document.title = call ? `${call.result.headline} on ${call.host}: ${call.command}` : ui.title.textContent;
  if (wasListing === Boolean(call)) scrollTo(0, call ? 0 : listScroll);
}

document.onkeydown = (event) => {
  if (event.target.type === "search" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    (ui.call.hidden ? ui.filter : ui.search).focus();
  }
  if (/^\d$/.test(event.key)) (ui.call.hidden ? ui.views : ui.tabs).children[event.key - 1]?.click();
};

history.scrollRestoration = "manual";
window.onpopstate = () => show();
show();
