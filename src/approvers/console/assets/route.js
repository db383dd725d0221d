// What is on show is in the address's fragment, so Back and reload work and no server sees it.

export const current = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const href = (route) => `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;

export const go = (route) => location.assign(href(route));
