import { describe } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { submission } from '../../ui/form.js';
import { checkbox, textInput, textIn } from '../common/forms.js';

/**
 * A web URL stands for its host. Anything else goes to the API as typed, which says what is wrong with it.
 * @param {string} word
 */
function rulesIn(word) {
  // A comma in a URL's path must not turn what follows into a rule.
  if (!word.includes('/')) return word.split(',').filter(Boolean);
  try {
    return [/^(http|ws)s?:\/\//i.test(word) ? new URL(word.replace(/,$/, '')).host : word];
  } catch {
    return [word];
  }
}

/** @param {(rules: string[], isPrivate: boolean) => Promise<void>} add */
export function ruleForm(add) {
  const { go, problem, listeners } = submission('Add', async (values) => {
    await add((textIn(values, 'rules') ?? '').split(/\s+/).flatMap(rulesIn), values.has('private'))
      .catch((error) => Promise.reject(describe(error).replace(/^rules(\[\d+\])?: /, '')));
    form.reset();
    update(problem);
  });
  const input = textInput('rules', {
    class: 'mono',
    required: true,
    placeholder: 'api.example.com',
    'aria-label': 'Add rules',
    'aria-describedby': 'rule-syntax',
    oninput: () => update(problem),
  });
  /** @type {HTMLFormElement} */
  const form = h('form', { class: 'rule-form stack', ...listeners },
    h('div', { class: 'row' }, input, go),
    problem,
    h('p', { id: 'rule-syntax', class: 'muted small' },
      'A name opens ports 80 and 443. ', h('code', null, 'name:22'), ' opens that port, and ', h('code', null, '*.name'),
      ' covers subdomains. You can paste several.'),
    checkbox({ name: 'private' }, h('span', { class: 'small' }, 'May lead to a private address')));
  return form;
}
