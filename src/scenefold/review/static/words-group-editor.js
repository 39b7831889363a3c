/** @file Render the forms of the open synonym group, and the cards that describe groups. */

import { getJson } from "./api.js";
import { withBusyLock, withSingleClick } from "./busy-lock.js";
import { $, createButton, createElement, formatCount } from "./ui-utils.js";
import {
  RELATION_TEXTS,
  addRelation,
  detachTerm,
  renameGroup,
  undoDecision,
} from "./words-decisions.js";
import { playExample } from "./words-examples.js";
import { renderRowCount } from "./words-lists.js";
import { openGroup } from "./words-navigation.js";
import { state } from "./words-state.js";

const MAX_SUGGESTIONS = 12;

/** @param {string} placeholder */
const createInput = (placeholder) =>
  createElement("input", {
    placeholder,
    ariaLabel: placeholder,
    required: true,
    autocomplete: "off",
  });

/**
 * @param {Command} onSubmit
 * @param {...Content} controls
 */
function createInlineForm(onSubmit, ...controls) {
  const form = createElement("form", {}, controls);
  form.onsubmit = (event) => {
    event.preventDefault();
    withBusyLock(onSubmit)();
  };
  return form;
}

/**
 * Return the editor's content for the open `group`.
 * @param {Api.GroupDetail} group
 */
export function renderGroupEditor(group) {
  const { role, canonical_term: canonicalTerm } = group;
  const termInput = createInput("Term to add");
  const canonicalInput = createInput("New canonical term");
  termInput.setAttribute("list", "term-suggestions");
  termInput.oninput = () => loadSuggestions(role, termInput);
  const relationSelect = createElement(
    "select",
    { ariaLabel: "Relation" },
    Object.entries(RELATION_TEXTS).map(([value, text]) =>
      createElement("option", { value }, `${text} this`),
    ),
  );
  const getRelation = () => /** @type {keyof typeof RELATION_TEXTS} */ (relationSelect.value);
  return [
    createElement("h2", {}, canonicalTerm),
    createElement("p", {}, `“${canonicalTerm}” replaces every other ${role} of this group in labels.`),
    createInlineForm(
      () => addRelation(group, termInput.value, getRelation()),
      termInput,
      relationSelect,
      createElement("button", { className: "primary" }, "Add"),
    ),
    createInlineForm(
      () => renameGroup(group, canonicalInput.value),
      canonicalInput,
      createElement("button", {}, "Rename"),
    ),
  ];
}

/**
 * Suggest the terms of `role` that match `input`. A failed request leaves the suggestions as is.
 * @param {Role} role
 * @param {HTMLInputElement} input
 */
async function loadSuggestions(role, input) {
  const query = { role, search: input.value, limit: MAX_SUGGESTIONS };
  const page = await getJson("words/groups", query).catch(() => null);
  if (!page || query.search !== input.value) return;
  $("term-suggestions").replaceChildren(
    ...page.groups.map((group) =>
      createElement("option", { value: group.canonical_term }, formatCount(group.row_count, "row")),
    ),
  );
}

/**
 * Return a card with the members, relations and co-occurring terms of `group`.
 * @param {Api.GroupDetail} group
 * @param {number} cardIndex
 */
export function renderGroupCard(group, cardIndex) {
  const { role, canonical_term: canonicalTerm, members, relations } = group;
  const memberItems = members.map((member, memberIndex) =>
    renderMember(group, member, !memberIndex && String(cardIndex + 1)),
  );
  const open = withSingleClick(() => openGroup({ role, term: canonicalTerm }));
  const title = state.editor.openGroup
    ? "Terms"
    : Object.assign(createButton(canonicalTerm, open), { title: "Edit this group" });
  return createElement(
    "section",
    { className: "card" },
    createElement("h3", {}, title, renderRowCount(group.row_count)),
    createElement("ol", {}, memberItems, relations.map(renderRelationItem)),
    group.cooccurring_terms.length > 0 &&
      createElement("p", {}, `Used with ${group.cooccurring_terms.join(", ")}`),
  );
}

/**
 * @param {Api.GroupDetail} group
 * @param {Api.GroupMember} member
 * @param {string | false} shortcut The key that plays its example.
 */
function renderMember(group, member, shortcut) {
  const { term, row_count: rowCount, example, can_detach: canDetach } = member;
  const makeCanonical = withSingleClick(() => renameGroup(group, term));
  const detach = withSingleClick(() => detachTerm(group, term));
  return createElement(
    "li",
    {},
    createElement("span", {}, term, " ", group.members.length > 1 && renderRowCount(rowCount)),
    state.editor.openGroup && [
      term !== group.canonical_term && createButton("Make canonical", makeCanonical),
      canDetach && createButton("Remove", detach),
    ],
    example &&
      createButton(example.has_file ? "Play" : "Example", () => playExample(example), shortcut),
  );
}

/** @param {Api.TermRelation} termRelation */
function renderRelationItem({ term, relation, target, decision_id: decisionId }) {
  const text = `${term} ${RELATION_TEXTS[relation]} ${target}`;
  const undo = withSingleClick(() => undoDecision(decisionId));
  return createElement(
    "li",
    {},
    createElement("span", { className: "relation" }, text),
    state.editor.openGroup && createButton("Undo", undo),
  );
}
