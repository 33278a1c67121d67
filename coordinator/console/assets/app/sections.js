/** The console's sections, each with the letter that follows `g` in its shortcut. */
export const SECTIONS = [
  { path: '', title: 'Overview', letter: 'o' },
  { path: 'tasks', title: 'Tasks', letter: 't' },
  { path: 'workers', title: 'Workers', letter: 'w' },
  { path: 'egress', title: 'Egress', letter: 'e' },
  { path: 'peers', title: 'Peers', letter: 'p' },
];
