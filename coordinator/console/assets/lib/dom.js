// All of the console's DOM is made here, from elements and text nodes. Nothing is ever parsed as HTML.
import { visible } from './text.js';

/** @typedef {Node | string | number | boolean | null | undefined} Leaf */
/** @typedef {Leaf | ReadonlyArray<Leaf | ReadonlyArray<unknown>>} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | Record<string, string | number> | ((event: any) => unknown)>} Props */

/** @type {WeakMap<Node, string>} */
const keys = new WeakMap();
/** @type {WeakMap<Node, Record<string, (event: Event) => unknown>>} */
const handlers = new WeakMap();
// Nodes that someone holds, and that update() therefore never redraws.
/** @type {WeakSet<Node>} */
const held = new WeakSet();
/** @type {WeakMap<Node, Node>} */
const standIns = new WeakMap();
// These record what the user did, not what the page said.
const USERS_ATTRIBUTES = ['open', 'aria-busy'];

/**
 * Makes an element. `key` tells siblings apart in update(), `style` is a table, and `onNAME` is a listener.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props | null} [props]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, props, ...children) {
  return fill(document.createElement(tag), props, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props | null} [props]
 * @param {Child[]} children
 * @returns {SVGElementTagNameMap[Tag]}
 */
export function svg(tag, props, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), props, children);
}

/**
 * Makes `parent` show `children` by changing only what differs, so that focus, selection and scrolling survive.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  morphChildren(keep(parent), toNodes(children));
}

/**
 * Has update() place this very node, and leave its inside alone.
 * @template {Node} T
 * @param {T} node
 */
export function keep(node) {
  held.add(node);
  return node;
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Props | null | undefined} props
 * @param {Child[]} children
 */
function fill(element, props, children) {
  /** @type {Record<string, (event: Event) => unknown>} */
  const listeners = {};
  for (const [name, value] of Object.entries(props ?? {})) {
    if (value === null || value === undefined) continue;
    if (name === 'key') {
      keys.set(element, String(value));
    } else if (typeof value === 'function') {
      listeners[name.slice(2)] = value;
    } else if (typeof value === 'object') {
      for (const [property, setting] of Object.entries(value))
        element.style.setProperty(property.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`), `${setting}`);
    } else {
      setAttribute(element, name, value);
    }
  }
  listen(element, listeners);
  for (const node of toNodes(children)) element.append(node.isConnected ? standInFor(node) : node);
  return element;
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {string | number | boolean} value
 */
function setAttribute(element, name, value) {
  if (typeof value === 'boolean' && !name.startsWith('aria-')) {
    element.toggleAttribute(name, value);
  } else if (name === 'href') {
    if (new URL(`${value}`, location.href).origin === location.origin) element.setAttribute(name, `${value}`);
  } else {
    element.setAttribute(name, name === 'value' ? `${value}` : visible(`${value}`));
  }
}

/**
 * @param {Element} element
 * @param {Record<string, (event: Event) => unknown>} listeners
 */
function listen(element, listeners) {
  const types = Object.keys(listeners);
  if (types.length === 0 && !handlers.has(element)) return;
  handlers.set(element, listeners);
  for (const type of types) element.addEventListener(type, dispatch);
}

/** @param {Event} event */
function dispatch(event) {
  handlers.get(/** @type {Node} */ (event.currentTarget))?.[event.type]?.(event);
}

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function toNodes(children) {
  return /** @type {unknown[]} */ (children).flat(8).flatMap((child) => {
    if (child instanceof DocumentFragment) return [...child.childNodes];
    if (child instanceof Node) return [child];
    if (child === null || child === undefined || child === '' || typeof child === 'boolean') return [];
    return [document.createTextNode(visible(String(child)))];
  });
}

/**
 * Moving a node out of the document would cost it its focus, so a comment holds its place in the new tree.
 * @param {Node} node
 */
function standInFor(node) {
  const standIn = document.createComment('');
  standIns.set(standIn, keep(node));
  queueMicrotask(() => standIn.isConnected && standIn.replaceWith(node));
  return standIn;
}

/** @param {Node} node */
const kindOf = (node) => `${node.nodeName} ${keys.get(node) ?? ''}`;

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function morphChildren(parent, wanted) {
  /** @type {Map<string, Node[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    if (held.has(node) || wanted.includes(node)) continue;
    const kind = kindOf(node);
    if (!spare.get(kind)?.push(node)) spare.set(kind, [node]);
  }
  const nodes = wanted.map((node) => {
    const real = standIns.get(node) ?? node;
    if (real.isConnected || held.has(real)) return keep(real);
    const old = spare.get(kindOf(node))?.pop();
    return old ? morph(old, node) : node;
  });
  const staying = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!staying.has(node)) node.remove();
  place(parent, nodes);
}

/**
 * @param {Element} parent
 * @param {Node[]} nodes
 */
function place(parent, nodes) {
  const focused = document.activeElement;
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  // A node that changed its rank lost the focus on the way.
  if (focused !== document.activeElement && focused instanceof HTMLElement) focused.focus({ preventScroll: true });
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (!(old instanceof HTMLElement || old instanceof SVGElement) || !(fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (USERS_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === 'style') old.style.cssText = value; // The content security policy forbids the attribute.
    else old.setAttribute(name, value);
  }
  listen(old, handlers.get(fresh) ?? {});
  morphChildren(old, [...fresh.childNodes]);
  return old;
}
