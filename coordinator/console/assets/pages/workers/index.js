import { stylesheet } from '../../lib/dom.js';
import { loadCommonStyles } from '../common/styles.js';
import { renderWorker } from './detail.js';
import { renderFleet } from './fleet.js';

/** @param {import('../../lib/page.js').Page} page */
export async function render(page) {
  await Promise.all([loadCommonStyles(), stylesheet(new URL('./workers.css', import.meta.url))]);
  await (page.item === null ? renderFleet(page) : renderWorker(page, page.item));
}
