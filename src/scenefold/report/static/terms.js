// Show a term's definition when it is hovered, focused or tapped. terms.html has the definitions.

function initTermTooltip() {
  const tooltip = $("#term-tooltip");
  /** @param {Event} event */
  function updateTooltip({ target }) {
    if (!(target instanceof Element) || target === tooltip) return;
    const term = target.closest(".term");
    tooltip.hidden = !term;
    if (!term) return;
    tooltip.textContent = $(`#${term.getAttribute("aria-describedby")}`).textContent;
    const { left, bottom } = term.getBoundingClientRect();
    const maxLeft = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
    tooltip.style.translate = `${scrollX + Math.max(8, Math.min(left, maxLeft))}px ${scrollY + bottom}px`;
  }
  // Unlike `pointerover`, `pointermove` does not fire when focusing a term scrolls the page.
  for (const type of ["pointermove", "pointerdown", "focusin"]) document.addEventListener(type, updateTooltip);
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") tooltip.hidden = true;
  });
}
