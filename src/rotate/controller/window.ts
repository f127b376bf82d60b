/** A span of each of some days. One that passes midnight belongs to the day on which it begins. */
export interface Window {
  /** Sunday is 0. */
  days: number[];
  /** Minutes after midnight. */
  from: number;
  to: number;
  /** UTC unless given. */
  clock?: Intl.DateTimeFormat;
}

const DAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];
const FORM = /^(?:([a-z,-]+) +)?(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)(?: +(\S+))?$/i;
const MINUTES_IN_DAY = 24 * 60;
const clocks = new Map<string, Intl.DateTimeFormat>();

/** `[DAYS] HH:MM-HH:MM [ZONE]`, several of them joined by `;`. */
export function parseWindows(text: string): Window[] | { fault: string } {
  const windows: Window[] = [];
  for (const part of text.split(';').map((item) => item.trim())) {
    const [, dayList = 'sun-sat', fromHour, fromMinute, toHour, toMinute, zone = 'UTC'] = FORM.exec(part) ?? [];
    const [from, to] = [Number(fromHour) * 60 + Number(fromMinute), Number(toHour) * 60 + Number(toMinute)];
    const days = daysIn(dayList);
    if (!days || !(from < MINUTES_IN_DAY && to <= MINUTES_IN_DAY) || from === to) {
      return {
        fault: `${JSON.stringify(part)} is not a window such as "02:00-03:00" or "Mon-Fri 22:00-04:00 Asia/Tokyo"`,
      };
    }
    try {
      windows.push({ days, from, to, clock: zone === 'UTC' ? undefined : clockIn(zone) });
    } catch {
      return { fault: `${JSON.stringify(zone)} is not a time zone` };
    }
  }
  return windows;
}

export function isOpen(windows: readonly Window[], now: number): boolean {
  return windows.some(({ days, from, to, clock }) => {
    const { day, minute } = localTime(now, clock);
    if (from < to) return days.includes(day) && minute >= from && minute < to;
    return (days.includes(day) && minute >= from) || (days.includes((day + 6) % 7) && minute < to);
  });
}

function daysIn(list: string): number[] | undefined {
  const days: number[] = [];
  for (const range of list.toLowerCase().split(',')) {
    const [first = -1, last = first, ...more] = range.split('-').map((name) => DAYS.indexOf(name));
    if (first < 0 || last < 0 || more.length > 0) return undefined;
    for (let step = 0; step <= (last - first + 7) % 7; step++) days.push((first + step) % 7);
  }
  return days;
}

function clockIn(timeZone: string): Intl.DateTimeFormat {
  const parts = { weekday: 'short', hour: 'numeric', minute: 'numeric', hourCycle: 'h23' } as const;
  const clock = clocks.get(timeZone.toLowerCase()) ?? new Intl.DateTimeFormat('en-US', { timeZone, ...parts });
  clocks.set(timeZone.toLowerCase(), clock);
  return clock;
}

function localTime(now: number, clock?: Intl.DateTimeFormat): { day: number; minute: number } {
  const date = new Date(now);
  if (!clock) return { day: date.getUTCDay(), minute: date.getUTCHours() * 60 + date.getUTCMinutes() };
  const parts = new Map(clock.formatToParts(date).map(({ type, value }) => [type, value.toLowerCase()]));
  return {
    day: DAYS.indexOf(parts.get('weekday') ?? ''),
    minute: Number(parts.get('hour')) * 60 + Number(parts.get('minute')),
  };
}
