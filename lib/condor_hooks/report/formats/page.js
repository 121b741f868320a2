const get = (id) => document.getElementById(id);
document.documentElement.classList.add("scripted");

// Copying.

async function copy(button) {
  const lines = button.parentElement.querySelector("pre");
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(lines.textContent);
  } catch {
    // A page that is served over plain http has no clipboard object.
    getSelection().selectAllChildren(lines);
    isCopied = document.execCommand("copy");
  }
  button.textContent = isCopied ? "Copied" : "Press Ctrl+C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", ({ target }) => target.matches(".paste button") && copy(target));

// Printing. A browser leaves out what is folded. That is right only for a group, whose row has its main figures.

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll(".more:not([open])")];
  for (const each of openedForPrint) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of openedForPrint) each.open = false;
});

// Sorting and filtering. The choices are kept in the history's entry, so that Back restores controls and rows together.

const NO_FILTER = { filter: "", owner: "", changes: false };
const rows = [...document.querySelectorAll(".group")].map((row) => ({
  row,
  name: row.querySelector("b").textContent.toLowerCase(),
  owners: row.dataset.owners.split(" ").filter(Boolean),
}));
const ownerNames = [...(get("owner")?.options ?? [])].slice(1).map((option) => option.text.toLowerCase());
let sortedBy = "worth";

function choices() {
  const [filter, owner, sort] = ["filter", "owner", "sort"].map((id) => get(id).value);
  return { filter, owner, sort, changes: get("changes").checked };
}

function show({ filter, owner, sort, changes }) {
  if (get("filter").value !== filter) get("filter").value = filter;
  get("owner").value = owner;
  get("sort").value = sort;
  get("changes").checked = changes;
  const wanted = filter.trim().toLowerCase();
  for (const { row, name, owners } of rows) {
    const isOfOwner = !owner || owners.includes(owner);
    const isFound = name.includes(wanted) || owners.some((number) => ownerNames[number].includes(wanted));
    row.hidden = !isFound || !isOfOwner || (changes && !("todo" in row.dataset));
  }
  get("count").value = `${rows.filter(({ row }) => !row.hidden).length} of ${rows.length} groups`;
  if (sort !== sortedBy) reorder(sort);
}

function reorder(key) {
  const names = new Intl.Collator(undefined, { numeric: true });
  const byName = (a, b) => names.compare(a.name, b.name);
  const byFigure = (a, b) => b.row.dataset[key] - a.row.dataset[key];
  const sorted = key === "worth" ? rows : [...rows].sort(key === "name" ? byName : byFigure);
  get("groups").append(...sorted.map(({ row }) => row));
  sortedBy = key;
}

function choose(chosen) {
  show(chosen);
  history.replaceState(chosen, "");
}

function showTopOfList() {
  const hidden = get("controls").getBoundingClientRect().bottom - get("groups").getBoundingClientRect().top;
  if (hidden > 0) scrollBy(0, -hidden);
}

function goToLinkedGroup() {
  const row = get(location.hash.slice(1))?.closest(".group");
  if (!row) return;
  if (row.hidden) choose({ ...choices(), ...NO_FILTER });
  row.open = true;
  row.querySelector("summary").focus({ preventScroll: true });
  row.scrollIntoView();
}

function restore() {
  show(history.state ?? { ...NO_FILTER, sort: "worth" });
}

if (get("controls")) {
  get("controls").addEventListener("submit", (event) => event.preventDefault());
  for (const type of ["input", "change"]) {
    get("controls").addEventListener(type, () => {
      const isNew = JSON.stringify(choices()) !== JSON.stringify(history.state);
      choose(choices());
      if (isNew) showTopOfList();
    });
  }
  for (const type of ["pageshow", "popstate"]) addEventListener(type, restore);
  document.addEventListener("click", (event) => {
    const link = event.target.closest(".cards a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(choices(), "", link.hash);
    goToLinkedGroup();
  });
  restore();
  if (!history.state) goToLinkedGroup();
}
