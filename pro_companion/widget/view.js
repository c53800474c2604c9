// The browser's side of the widget. Users' text is only ever set as textContent.
const ANSWERS = { y: "yes", n: "no", s: "not sure", u: "undo" };

function add(parent, tag, name, style = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = `pc-${name}`;
  child.style.cssText = style;
  return child;
}

function render({ model, el }) {
  const card = add(el, "div", "ask", "max-width: 40em; padding: 1em; border: 1px solid #888");
  card.tabIndex = 0;
  card.dataset.lmSuppressShortcuts = "true"; // Or JupyterLab takes Y and S for its own.
  const bar = add(card, "progress", "bar", "width: 50%; margin-right: 1em");
  const count = add(card, "span", "count");
  count.setAttribute("aria-live", "polite");
  // The stage keeps its height, so that the buttons stay under the pointer.
  const stage = add(card, "div", "stage", "overflow: auto; margin: 1em 0; font-size: 1.2em");
  const image = add(stage, "img", "image", "max-width: 100%; height: 100%; object-fit: contain");
  const text = add(stage, "div", "text", "white-space: pre-wrap; overflow-wrap: anywhere");
  const label = add(card, "div", "label", "font-size: 1.4em; font-weight: bold");
  const description = add(card, "div", "description", "min-height: 2em");
  const send = (answer) => model.send({ answer, at: model.get("shown").at });
  for (const [key, answer] of Object.entries(ANSWERS)) {
    const button = add(card, "button", key, "margin-right: 0.5em; padding: 0.5em 1em");
    button.textContent = `${answer} (${key.toUpperCase()})`;
    button.onclick = () => send(answer);
  }
  const problem = add(card, "div", "problem", "margin-top: 0.5em; color: #d55e00");
  problem.setAttribute("role", "alert");

  card.onkeydown = (event) => {
    const answer = ANSWERS[event.key.toLowerCase()];
    if (!answer || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) send(answer);
  };

  function show() {
    const { at, done, total, question, ...more } = model.get("shown");
    Object.assign(bar, { max: total || 1, value: done });
    count.textContent = `${done} of ${total} answered`;
    stage.style.height = more.image ? "20em" : "8em";
    stage.scrollTop = 0;
    image.style.display = more.image ? "block" : "none";
    Object.assign(image, { src: more.image ?? "", alt: question.path ?? "" });
    text.textContent = more.image ? "" : question.text || question.path || question.id || question.item || "";
    label.textContent = at === null ? "All answered." : `${question.label}?`;
    description.textContent = question.description ?? "";
    problem.textContent = more.problem ?? "";
  }
  model.on("change:shown", show);
  show();
}

export default { render };
