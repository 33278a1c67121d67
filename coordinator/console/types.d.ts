// The types that most modules use, so that none need import them.
type Child = import('./assets/lib/dom.js').Child;
type Column<Row> = import('./assets/ui/table.js').Column<Row>;
type DeniedName = import('./assets/pages/egress/remedy.js').DeniedName;
type Page = import('./assets/lib/page.js').Page;
type Props = import('./assets/lib/dom.js').Props;
type Summary = import('./assets/pages/task/model.js').Summary;
type Task = import('./assets/pages/task/model.js').Task;
type Tone = import('./assets/ui/badge.js').Tone;
