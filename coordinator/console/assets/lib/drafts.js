// What was typed in a form outlives a visit to another page. It stays in memory, since a prompt may be private.

/** @type {Map<string, Map<string, string>>} */
const forms = new Map();

/** @param {string} name */
export function drafts(name) {
  return {
    /** @param {HTMLFormElement} form */
    attach(form) {
      const values = forms.get(name) ?? new Map();
      forms.set(name, values);
      for (const control of /** @type {Iterable<HTMLInputElement>} */ (form.querySelectorAll('[name]'))) {
        control.addEventListener('input', () => values.set(control.name, control.value));
        if (!values.get(control.name)) continue;
        control.value = values.get(control.name);
        control.closest('details')?.setAttribute('open', '');
      }
    },
    /** @param {string} key For a choice that is no field of the form. */
    recall: (key) => forms.get(name)?.get(key),
    /** @type {(key: string, value: string) => unknown} */
    remember: (key, value) => forms.get(name)?.set(key, value),
    discard: () => forms.delete(name),
  };
}
