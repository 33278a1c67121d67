// The types that most modules use, so that none need import them.
type Child = import('./assets/lib/dom.js').Child;
type Column<Row> = import('./assets/ui/table.js').Column<Row>;
type Page = import('./assets/lib/page.js').Page;
type Props = import('./assets/lib/dom.js').Props;
type Tone = import('./assets/ui/badge.js').Tone;
