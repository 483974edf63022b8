// Runs in the frame, which has no origin. It shows the HTML that the page posts to it, and answers
// with its height. The frame's policy runs no other script, and loads nothing.

/** HTML with colours or drawings of its own was made for a white page. */
const EXPECTS_WHITE = /color\s*[:=]|background|<svg|<img/i;

addEventListener(
  "message",
  ({ data: html, ports: [page] }) => {
    const template = document.createElement("template");
    template.innerHTML = html;
    const hadScripts = template.content.querySelector("script") !== null;
    // These act without loading anything, as by sending the frame elsewhere.
    for (const tag of template.content.querySelectorAll("script, meta, link, base")) tag.remove();
    document.documentElement.classList.toggle("paper", EXPECTS_WHITE.test(html));
    document.body.append(template.content);
    if (hadScripts) {
      const note = document.body.appendChild(document.createElement("small"));
      note.textContent = "This HTML has scripts, which do not run here.";
      page.postMessage({ hasScripts: true });
    }

    const tellHeight = () => {
      const scrollbar = innerHeight - document.documentElement.clientHeight;
      page.postMessage({ height: Math.ceil(document.body.offsetHeight + scrollbar) + 1 });
    };
    tellHeight();
    new ResizeObserver(tellHeight).observe(document.body);

    addEventListener("click", (event) => {
      const link = event.target instanceof Element ? event.target.closest("a, area") : null;
      if (!link) return;
      event.preventDefault();
      page.postMessage({ link: link.getAttribute("href") });
    });
  },
  { once: true },
);
