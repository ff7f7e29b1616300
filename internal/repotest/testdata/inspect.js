// Returns what a reader of the page would see, and what is wrong with its layout.
(() => {
  const faults = [];
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push(`the page scrolls sideways: ${page.scrollWidth} px`);

  const charts = [...document.querySelectorAll("figure svg")].filter(svg => svg.getBoundingClientRect().width > 0);
  for (const svg of charts) {
    const title = svg.closest("figure").querySelector("figcaption").textContent;
    const fault = what => faults.push(`chart "${title}": ${what}`);
    const frame = svg.getBoundingClientRect();
    if (svg.getAttribute("role") !== "img" || (svg.getAttribute("aria-label") ?? "").length < 20) fault("no text alternative");
    if (12 * frame.width / svg.viewBox.baseVal.width < 10) fault("text under 10 px");

    const labels = [...svg.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
    labels.forEach(([words, a], i) => {
      if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1 || a.bottom > frame.bottom + 1) {
        fault(`"${words}" is clipped`);
      }
      for (const [other, b] of labels.slice(0, i)) {
        const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (across > 0 && down > 2) fault(`"${words}" overlaps "${other}"`);
      }
    });
  }

  for (const box of document.querySelectorAll("h1, p, dt, dd, figcaption, .checks li > *")) {
    if (box.scrollWidth > box.clientWidth + 1) faults.push(`"${box.textContent}" overflows its box`);
  }

  const verdict = document.querySelector("#verdict h1");
  if (verdict.getBoundingClientRect().bottom > innerHeight) faults.push("the verdict is below the first screen");
  if (document.querySelector("summary > h2")) {
    const open = [...document.querySelectorAll("h3")].filter(heading => !heading.closest("details"));
    if (open.length !== 1) faults.push(`${open.length} levels are shown unfolded`);
    if (charts[0].getBoundingClientRect().top > innerHeight) faults.push("the first chart is below the first screen");
  }
  return {
    verdict: verdict.innerText,
    text: document.body.textContent,
    charts: charts.filter(svg => !svg.closest("figure details")).length,
    elements: [...new Set([...document.body.querySelectorAll("*")].map(element => element.localName))],
    links: [...document.querySelectorAll("a")].map(link => link.getAttribute("href")),
    faults,
  };
})()
