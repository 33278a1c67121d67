import { stylesheet } from '../../lib/dom.js';

export const loadCommonStyles = () => stylesheet(new URL('./common.css', import.meta.url));
