/** @file Hold a page's state, and notify its renderers of every change. */

/**
 * Return the functions that modify and observe `state`.
 * @template {object} T
 * @param {T} state
 * @param {(previousState: T, changes: Partial<T>) => void} [afterUpdate]
 *   Adjusts `state` before the listeners run.
 * @returns {Store<T>}
 */
export function createStore(state, afterUpdate) {
  /** @type {(() => void)[]} */
  const listeners = [];
  return {
    addStateListener: (listener) => void listeners.push(listener),
    updateState(changes) {
      const previousState = { ...state };
      Object.assign(state, changes);
      afterUpdate?.(previousState, changes);
      for (const listener of listeners) listener();
    },
  };
}
