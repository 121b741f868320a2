const get = (id) => document.getElementById(id);
const groups = [...get("groups").children].map((row) => ({ row, name: row.querySelector("b").textContent.toLowerCase() }));

function filter() {
  const wanted = get("filter").value.trim().toLowerCase();
  for (const { row, name } of groups) {
    row.hidden = !name.includes(wanted) || (get("changes").checked && !Number(row.dataset.worth));
  }
  get("count").value = `${groups.filter(({ row }) => !row.hidden).length} of ${groups.length} groups`;
}

function sort() {
  const key = get("sort").value;
  const names = new Intl.Collator(undefined, { numeric: true });
  groups.sort((a, b) => (key === "name" ? names.compare(a.name, b.name) : b.row.dataset[key] - a.row.dataset[key]));
  get("groups").append(...groups.map(({ row }) => row));
}

for (const link of document.querySelectorAll(".top a")) {
  link.addEventListener("click", () => Object.assign(get(link.hash.slice(1)), { hidden: false, open: true }));
}
get("controls").addEventListener("submit", (event) => event.preventDefault());
get("filter").addEventListener("input", filter);
get("changes").addEventListener("change", filter);
get("sort").addEventListener("change", sort);
get("controls").hidden = false;
filter();
