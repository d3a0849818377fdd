const PAGE = 50;  // findings shown at first, so that the grid below them stays within reach

function filter(section) {
  const words = section.querySelector("input").value.toLowerCase().split(/\s+/).filter(Boolean);
  const choices = [...section.querySelectorAll("select")].filter((select) => select.value);
  const items = [...section.querySelectorAll(".item")];
  // A whole API name means that API, and not those whose names begin with it.
  const named = words.length === 1 && items.some((item) => item.dataset.api?.toLowerCase() === words[0]);
  const more = section.querySelector(".more");
  const limit = more ? Number(more.dataset.limit) : Infinity;
  let matches = 0;
  for (const item of items) {
    const text = item.dataset.text.toLowerCase();
    const found = named ? item.dataset.api.toLowerCase() === words[0] : words.every((word) => text.includes(word));
    item.hidden = !(found && choices.every((select) => item.dataset[select.name] === select.value)) || ++matches > limit;
  }
  section.querySelector("output").value = matches;
  section.querySelector(".empty").hidden = matches > 0;
  if (more) more.hidden = matches <= limit;
}

for (const section of document.querySelectorAll(".filtered")) {
  const form = section.querySelector("form");
  form.addEventListener("input", () => filter(section));
  form.addEventListener("submit", (event) => event.preventDefault());
  const more = section.querySelector(".more");
  if (more) {
    more.dataset.limit = location.hash.startsWith("#finding-") ? Infinity : PAGE;
    more.addEventListener("click", () => {
      more.dataset.limit = Infinity;
      filter(section);
    });
  }
  filter(section);
}

document.querySelector(".grid").addEventListener("click", ({ target }) => {
  if (target.matches("button")) {
    const rules = target.closest("tbody").querySelector(".rules");
    const unread = rules.querySelector("template");
    unread?.replaceWith(unread.content);
    rules.hidden = !rules.hidden;
    target.setAttribute("aria-expanded", !rules.hidden);
  } else if (target.dataset.api) {
    const findings = document.getElementById("findings");
    findings.querySelector("form").reset();
    findings.querySelector("input").value = target.dataset.api;
    filter(findings);
  }
});

const linked = document.getElementById(decodeURIComponent(location.hash.slice(1)));
if (linked?.matches("details")) linked.open = true;
