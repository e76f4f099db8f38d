// Replaces the notices in a page with those that hold now. It depends on no other script, since the page may be from
// an older snapshot. A stopped pipeline cannot say so, and so each run leaves here the time by which the next is due.
((status) => {
  let box = document.getElementById("notices");
  if (!box) document.querySelector("main").prepend((box = document.createElement("div")));
  const overdue = status.overdue_at && Date.now() > Date.parse(status.overdue_at);
  box.innerHTML = (overdue ? status.overdue : "") + status.everywhere + (status.pages[box.dataset.page] ?? "");
  for (const link of box.querySelectorAll("a")) link.href = new URL(link.getAttribute("href"), document.currentScript.src);
  for (const chip of document.querySelectorAll("[data-state-of]")) chip.innerHTML = status.chips[chip.dataset.stateOf] ?? "";
})({{ status|tojson }});
