// A run's artifacts. They are only ever saved, never shown.
import { ApiError, get } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { download } from '../../lib/download.js';
import { bytes } from '../../lib/format.js';
import { button } from '../../ui/controls.js';
import { empty, errorNotice } from '../../ui/layout.js';
import { table } from '../../ui/table.js';

/** @typedef {{index: number, path: string, type: string, size: number, link_target: string | null}} Artifact */

const PAGE_SIZE = 100;

/**
 * @param {import('./output.js').Panel} panel
 * @param {import('./output.js').Source} source
 */
export async function artifactsView({ body, tools }, { path, attempt, name, signal }) {
  update(tools, button('Download all', () => download(`${path}/artifacts`, { attempt }, `${name}-artifacts.tar.gz`), { small: true, icon: 'download' }));

  /** @param {Artifact} file */
  const save = (file) => download(`${path}/artifacts/files/${file.index}`, { attempt }, file.path.split('/').pop() ?? name);
  /** @type {Column<Artifact>[]} */
  const columns = [
    { title: 'File', class: 'grow', cell: (file) => [h('code', null, file.path), file.type === 'link' && h('code', { class: 'muted' }, ` → ${file.link_target}`)] },
    { title: 'Size', class: 'num muted', cell: (file) => (file.type === 'link' ? 'link' : bytes(file.size)) },
    { title: 'Download', class: 'actions', cell: (file) => file.type === 'file' &&
      button('', () => save(file), { kind: 'quiet', small: true, icon: 'download', label: `Download ${file.path}` }) },
  ];

  /** @param {string[]} trail The cursors of this page and those before it. */
  async function show(trail) {
    const { items, next_cursor: next } = await get(`${path}/artifacts/files`, { attempt, cursor: trail.at(-1), limit: PAGE_SIZE }, signal);
    if (items.length === 0) return update(body, empty({ title: 'No artifacts', text: 'The log names each pattern that matched nothing.' }));
    update(body,
      table({ label: 'Artifacts', columns, rows: items, key: ({ index }) => `${index}` }),
      (next || trail.length > 0) && h('nav', { class: 'pager', 'aria-label': 'Pages of artifacts' },
        button('Previous', () => show(trail.slice(0, -1)), { small: true, disabled: trail.length === 0 }),
        h('span', { class: 'muted small' }, `Page ${trail.length + 1}`),
        button('Next', () => show([...trail, next]), { small: true, disabled: !next })));
  }
  await show([]).catch((error) => {
    if (!(error instanceof ApiError) || error.code !== 'archive_unusable') throw error;
    update(body, h('div', { class: 'card-body' }, errorNotice(error)));
  });
}
