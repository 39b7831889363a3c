// Follow Airflow's theme, reload after each build, and load the releases' checksums and diffs.

const POLL_INTERVAL_MS = 5000;
const dashboard = document.querySelector("iframe");
const airflowRoot = getAirflowRoot();
let theme = "";

/** Return the root element of Airflow's page, or of this one if another origin embeds Airflow. */
function getAirflowRoot() {
  let view = window;
  while (view.frameElement) view = view.parent;
  return view.document.documentElement;
}

function followTheme() {
  const airflowTheme = ["dark", "light"].find((name) => airflowRoot.classList.contains(name)) ?? "";
  if (airflowTheme === theme) return false;
  document.documentElement.style.colorScheme = theme = airflowTheme;
  return true;
}

function loadDashboard() {
  // Unlike setting `src`, this adds no entry to the browser's history.
  dashboard?.contentWindow.location.replace(new URL(`dashboard${theme && `?theme=${theme}`}`, location));
}

/** Return the text at `url`, or null if the request fails. */
async function fetchText(url) {
  try {
    const response = await fetch(url);
    return response.ok ? await response.text() : null;
  } catch {
    return null;
  }
}

/** Return the workspace's revision or the error status, such as for an expired session. Null if offline. */
const fetchRevision = () =>
  fetch("revision").then((response) => (response.ok ? response.text() : response.status), () => null);

/** Load the dashboard, then reload it, or this page, whenever a build has a new outcome. */
async function reloadOnChange() {
  let displayedRevision = await fetchRevision();
  loadDashboard();
  setInterval(async () => {
    const revision = document.hidden ? null : await fetchRevision();
    if (revision === null || revision === displayedRevision) return;
    displayedRevision = revision;
    if (dashboard) loadDashboard();
    else location.reload();
  }, POLL_INTERVAL_MS);
}

async function verifyChecksums() {
  for (const release of document.querySelectorAll("tbody.unchecked")) {
    const errors = await fetchText(`releases/${release.dataset.version}/errors`);
    release.className = errors === null ? "unchecked" : errors ? "corrupt" : "intact";
    release.querySelector(".status").textContent = release.className;
    release.querySelector(".error").textContent = errors;
  }
}

async function toggleDiff({ currentTarget: button }) {
  const release = button.closest("tbody");
  const diff = release.querySelector("pre");
  diff.hidden = !diff.hidden;
  button.ariaExpanded = String(!diff.hidden);
  if (diff.hidden) return;
  diff.textContent = "Comparing…";
  const text = await fetchText(`releases/${release.dataset.version}/diff`);
  diff.textContent = text ?? "The diff could not be loaded. Reload the page.";
}

followTheme();
new MutationObserver(() => followTheme() && loadDashboard()).observe(airflowRoot, {
  attributeFilter: ["class"],
});
for (const button of document.querySelectorAll("button")) button.onclick = toggleDiff;
if (!window.frameElement?.matches("[title=Dashboard]")) reloadOnChange();
verifyChecksums();
