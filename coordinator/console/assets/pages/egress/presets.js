import { all } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { badge } from '../../ui/badge.js';
import { dialog } from '../../ui/dialog.js';
import { checkbox } from '../common/forms.js';

/**
 * Offers the coordinator's sets of rules, showing every name that each would allow.
 * @param {import('./allowlist.js').Rule[]} present
 * @param {(rules: string[]) => Promise<void>} allow
 * @param {AbortSignal} signal
 */
export async function choosePresets(present, allow, signal) {
  /** @type {{name: string, rules: string[]}[]} */
  const presets = await all('/v1/egress/presets', {}, signal);
  const known = new Set(present.map(({ rule }) => rule));
  /** @param {{rules: string[]}} preset */
  const missing = ({ rules }) => rules.filter((rule) => !known.has(rule));
  await dialog({
    title: 'Add presets',
    body: presets.map((preset) => {
      const disabled = missing(preset).length === 0;
      return checkbox({ name: 'preset', value: preset.name, disabled, checked: disabled },
        [h('strong', null, preset.name), ' ', disabled && badge('Added', 'good')], preset.rules.join(', '));
    }),
    action: 'Add',
    submit(form) {
      const chosen = presets.filter(({ name }) => form.getAll('preset').includes(name));
      if (chosen.length === 0) throw new Error('tick at least one preset');
      return allow(chosen.flatMap(missing));
    },
  });
}
