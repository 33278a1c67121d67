// Turns the form's fields into a task for the API, which does the checking.
// See docs/reference/topics/tasks.md.

/**
 * @param {string} text
 * @returns {Record<string, string>}
 */
function variables(text) {
  const lines = text.split('\n').map((line, index) => ({ line, number: index + 1 }));
  return Object.fromEntries(lines.filter(({ line }) => line.trim()).map(({ line, number }) => {
    const at = line.indexOf('=');
    if (at < 1) throw new Error(`line ${number} of the variables is not \`NAME=VALUE\`. Write one on each line`);
    return [line.slice(0, at).trim(), line.slice(at + 1)];
  }));
}

/**
 * Leaves out what was not filled in, so that the defaults apply.
 * @param {Record<string, unknown>} table
 */
function filled(table) {
  const isEmpty = (/** @type {unknown} */ value) => value === '' || (value instanceof Object && Object.keys(value).length === 0);
  return Object.fromEntries(Object.entries(table).filter(([, value]) => !isEmpty(value)));
}

/** @param {string} kind `command`, `agent` for a saved one, or the name of an agent CLI. */
export const isCli = (kind) => kind !== 'command' && kind !== 'agent';

/**
 * @param {string} kind
 * @param {FormData} form Without the fields that the kind does not have.
 */
export function taskRequest(kind, form) {
  const raw = (/** @type {string} */ name) => `${form.get(name) ?? ''}`;
  const text = (/** @type {string} */ name) => raw(name).trim();
  const number = (/** @type {string} */ name) => text(name) && Number(text(name));
  const list = (/** @type {string} */ name) => text(name).split(',').map((item) => item.trim()).filter(Boolean);
  return filled({
    agent: text('agent'),
    adapter: isCli(kind) ? `${kind}_sandbox` : '',
    prompt: raw('prompt'),
    adapter_config: filled({
      command: text('command') && ['sh', '-c', text('command')],
      image: text('image'),
      network: text('image') && text('network'),
      model: text('model'),
      max_budget_usd: number('budget'),
      memory: text('memory'),
      env: variables(raw('env')),
    }),
    workspace: filled({ git: text('git'), ref: text('ref'), secret: text('git_secret') }),
    artifacts: list('artifacts'),
    secrets: list('secrets'),
    tags: list('tags'),
    gpus: number('gpus'),
    priority: number('priority'),
    max_attempts: number('attempts'),
    timeout_seconds: /^\d+$/.test(text('timeout')) ? number('timeout') : text('timeout'),
  });
}
