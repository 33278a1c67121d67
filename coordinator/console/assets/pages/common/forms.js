// Fields that several dialogs have, and the reading of their values.
import { post } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { field } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';

/** For names and addresses, which a phone must not capitalise or correct. */
export const VERBATIM = { autocomplete: 'off', autocapitalize: 'none', spellcheck: 'false' };

/**
 * @param {string} name
 * @param {Props} [props]
 */
export const textInput = (name, props) => h('input', { type: 'text', name, ...VERBATIM, ...props });

/**
 * @param {Props} props
 * @param {Child} label
 * @param {Child} [hint]
 */
export const checkbox = (props, label, hint) =>
  h('label', { class: 'choice' },
    h('input', { type: 'checkbox', ...props }), h('span', null, label, hint && h('small', null, hint)));

/**
 * @param {FormData} form
 * @param {string} name
 * @returns {string | undefined} Nothing for an empty field, so that a request leaves it out.
 */
export const textIn = (form, name) => `${form.get(name) ?? ''}`.trim() || undefined;

/**
 * @param {FormData} form
 * @param {string} name
 */
export const wordsIn = (form, name) => (textIn(form, name) ?? '').split(/[\s,]+/).filter(Boolean);

/**
 * Lets the user rewrite the tags that a worker or a peer was granted.
 * @param {{path: string, name: string, tags: string[], hint: string}} holder
 */
export function editTags({ path, name, tags, hint }) {
  return dialog({
    title: `Tags of ${name}`,
    body: field('Granted tags', textInput('tags', { class: 'mono', value: tags.join(' ') }), hint),
    action: 'Save',
    async submit(form) {
      const wanted = wordsIn(form, 'tags');
      const remove = tags.filter((tag) => !wanted.includes(tag));
      // All are added again, since adding or removing one value of a key can take its others along.
      if (wanted.length + remove.length > 0) await post(`${path}/tags`, { add: wanted, remove });
    },
  });
}
