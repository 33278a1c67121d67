import { newIdempotencyKey, post } from '../../lib/api.js';
import { h, keep } from '../../lib/dom.js';
import { drafts } from '../../lib/drafts.js';
import { navigate } from '../../lib/page.js';
import { submission } from '../../ui/form.js';
import { icon } from '../../ui/icon.js';
import { maySubmitLike, owns } from './actions.js';
import { hasEnded } from './model.js';

/**
 * The box for a conversation's next turn.
 * @param {Page} page
 * @param {string} id
 * @returns {(task: Task) => HTMLElement | null} Gives it if the user can reply.
 */
export function replyBox(page, id) {
  const draft = drafts(`${page.token.id} ${id}`);
  let key = newIdempotencyKey();
  const prompt = h('textarea', { name: 'prompt', rows: 2, required: true, 'aria-label': 'Reply' });
  const { go, problem, listeners } = submission([icon('reply'), 'Reply'], async () => {
    const next = await post(`${page.api}/tasks/${id}/reply`, { prompt: prompt.value, idempotency_key: key });
    draft.discard();
    if (!page.signal.aborted) navigate(`${page.href}/tasks/${next.id}`);
  });
  const form = keep(h('form', { class: 'stack', ...listeners, oninput: () => (key = newIdempotencyKey()) },
    h('div', { class: 'reply' }, prompt, go), problem));
  draft.attach(form);

  return (task) => {
    prompt.placeholder = task.result?.question ? 'Answer the question' : 'Follow up, with the same files and conversation';
    return hasEnded(task) && task.result?.resumable && owns(page, task) && maySubmitLike(page, task) ? form : null;
  };
}
