const STORED = 'trimus.theme';

/** `system`, `light` or `dark`. */
export const currentTheme = () => localStorage.getItem(STORED) ?? 'system';

export function applyTheme() {
  document.documentElement.dataset.theme = currentTheme();
}

/** @param {string} theme */
export function chooseTheme(theme) {
  localStorage.setItem(STORED, theme);
  applyTheme();
}
