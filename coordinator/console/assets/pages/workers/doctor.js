// The rows that `trimus-worker doctor` found when a worker last started.
import { h } from '../../lib/dom.js';
import { count, words } from '../../lib/format.js';
import { badge } from '../../ui/badge.js';
import { icon } from '../../ui/icon.js';
import { card, empty, prose } from '../../ui/layout.js';
import { table } from '../../ui/table.js';

/**
 * @typedef {object} Finding
 * @property {string} adapter
 * @property {string} isolation
 * @property {string | null} network
 * @property {string} clause
 * @property {'held' | 'broken' | 'not_applicable'} status
 * @property {string} detail
 * @property {string | null} remedy
 */

/** @type {Record<Finding['status'], Tone>} */
const TONES = { held: 'good', broken: 'bad', not_applicable: 'neutral' };

/** @type {Column<Finding>[]} */
const COLUMNS = [
  { title: 'Clause', class: 'check-name', cell: (row) => h('span', { class: 'mono' }, row.clause) },
  { title: 'Status', class: 'check-status', cell: (row) => badge(words(row.status), TONES[row.status]) },
  {
    title: 'Found',
    class: 'grow check-detail',
    cell: (row) => [prose(row.detail), row.remedy && h('div', null, h('strong', null, 'Remedy: '), prose(row.remedy))],
  },
];

/** @param {Finding} finding */
function headingOf({ adapter, isolation, network }) {
  if (!adapter) return 'GPUs and volumes';
  return `Adapter ${adapter}, ${isolation} isolation${network ? `, network ${network}` : ''}`;
}

/**
 * @param {string} heading
 * @param {Finding[]} rows
 */
function group(heading, rows) {
  const broken = rows.filter((row) => row.status === 'broken');
  const held = rows.filter((row) => row.status === 'held').length;
  const brokenFirst = [...broken, ...rows.filter((row) => row.status !== 'broken')];
  return h('details', { class: 'doctor', key: heading, open: broken.length > 0 },
    h('summary', null, icon('right'), h('span', null, heading),
      broken.length > 0 && badge(`${count(broken.length)} broken`, 'bad'),
      badge(`${count(held)} held`, held > 0 ? 'good' : 'neutral')),
    table({ label: heading, columns: COLUMNS, rows: brokenFirst, key: (row) => row.clause }));
}

/** @param {Finding[]} findings */
export function doctorCard(findings) {
  const groups = [...new Set(findings.map(headingOf))].map((heading) =>
    group(heading, findings.filter((finding) => headingOf(finding) === heading)));
  const hint = 'What the worker proved about its isolation when it last started';
  return card({ title: 'Doctor', hint, flush: true }, groups.length > 0
    ? groups
    : empty({ title: 'No checks yet', text: 'They appear once the worker has started. On its host:', command: 'trimus-worker run' }));
}
