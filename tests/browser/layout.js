// Lists what a reader could not read on the open page, each as "fault: text".
() => {
  const SMALLEST = 11;  // px
  const faults = new Set();
  const fault = (name, ...texts) => faults.add(`${name}: ${texts.map(text => text.trim().slice(0, 60)).join(" | ")}`);
  for (const details of document.querySelectorAll("details")) details.open = true;

  // The text in an image cannot be measured, so each chart is put into the page, at the size that it had.
  for (const image of document.querySelectorAll('img[src^="data:image/svg+xml;base64,"]')) {
    const bytes = Uint8Array.from(atob(image.src.split(",")[1]), letter => letter.charCodeAt(0));
    const chart = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml").documentElement;
    const {width, height} = image.getBoundingClientRect();
    chart.style.cssText = `display: block; width: ${width}px; height: ${height}px`;
    if (chart.querySelector('[id^="text_"] use')) fault("outlines for text", image.alt);
    image.replaceWith(chart);
  }

  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) fault("page overflows", `${page.scrollWidth} px`);
  for (const element of document.querySelectorAll("body *:not(svg, svg *, .track)")) {
    const wider = element.scrollWidth > element.clientWidth + 1, taller = element.scrollHeight > element.clientHeight + 1;
    if (element.clientWidth && (wider || taller && getComputedStyle(element).overflowY !== "visible"))
      fault("clipped", element.textContent);
  }

  const lines = [], range = document.createRange();
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; node = texts.nextNode();) {
    const parent = node.parentElement, chart = parent.closest("svg");
    range.selectNodeContents(node);
    const boxes = node.data.trim() ? [...range.getClientRects()].filter(box => box.width && box.height) : [];
    if (!boxes.length) continue;
    const matrix = chart && parent.getScreenCTM(), scale = chart ? Math.hypot(matrix.a, matrix.b) : 1;
    if (parseFloat(getComputedStyle(parent).fontSize) * scale < SMALLEST) fault("too small", node.data);
    const frame = (chart ?? page).getBoundingClientRect();
    for (const box of boxes) {
      const beyond = chart ? Math.max(frame.top - box.top, box.bottom - frame.bottom) : 0;
      if (Math.max(frame.left - box.left, box.right - frame.right, beyond) > 2) fault("clipped", node.data);
      lines.push({node, box});
    }
    // A column so narrow that it breaks a figure or a short word is as bad as a clipped one.
    for (const word of parent.closest("td, th") ? node.data.matchAll(/(?<!\S)(\p{Script=Latin}|[\d.,%*+\[\]]){2,12}(?!\S)/gu) : []) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (new Set([...range.getClientRects()].filter(box => box.width).map(box => box.top)).size > 1)
        fault("broken word", word[0]);
    }
  }

  // A line's box is a little taller than its letters, so boxes may share 3 px of height.
  lines.sort((a, b) => a.box.top - b.box.top);
  lines.forEach((a, i) => {
    for (let j = i + 1; j < lines.length && lines[j].box.top < a.box.bottom - 3; j++) {
      const b = lines[j];
      if (a.node !== b.node && Math.min(a.box.right, b.box.right) - Math.max(a.box.left, b.box.left) > 1)
        fault("overlap", a.node.data, b.node.data);
    }
  });
  return [...faults];
}
