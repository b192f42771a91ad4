const CIRCLE = 'M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0';

const PATHS = {
  alert: 'M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1',
  archive: 'M3 5h18v4H3zM5 9v10h14V9M10 13h4',
  bucket: 'M4 7c0-4 16-4 16 0s-16 4-16 0l2 12c1 2.5 11 2.5 12 0l2-12',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  clock: `${CIRCLE}M12 7v5l3 2`,
  close: 'M6 6l12 12M18 6 6 18',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  database: 'M5 6c0-4 14-4 14 0S5 10 5 6v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0',
  done: `${CIRCLE}M8 12.5l3 3 5-6`,
  download: 'M12 4v11M7 10.5l5 5 5-5M4 20h16',
  edit: 'M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4',
  grid: 'M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z',
  info: `${CIRCLE}M12 11v5.5M12 7.7v.1`,
  key: 'M3 16a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0M11 12.5 20 4M16.5 7.5l3 3',
  leave: 'M10 4H4v16h6M9 12h12M17 8l4 4-4 4',
  lock: 'M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3',
  menu: 'M4 6h16M4 12h16M4 18h16',
  minus: 'M5 12h14',
  moon: 'M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5',
  namespace: 'M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9',
  pause: 'M9 5v14M15 5v14',
  people:
    'M5.5 8a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M2.5 20c0-7 13-7 13 0M16 4.5c4 1 4 6 0 7M18.5 15c2 1 3 2.5 3 5',
  play: 'M7 4.5v15L19 12z',
  plus: 'M12 5v14M5 12h14',
  search: 'M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5 20 20',
  spinner: 'M12 3a9 9 0 1 1-9 9',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5',
  undo: 'M8 4 4 8.5 8 13M4 8.5h10a5.5 5.5 0 0 1 0 11H9',
  waiting: CIRCLE,
};

export type IconName = keyof typeof PATHS;

/** Decoration only: the text beside it says the same. */
export function Icon({ name }: { name: IconName }) {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
