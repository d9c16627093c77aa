// Sizes as people type and read them. A GB is 10^9 bytes and a GiB 2^30. The rules are those of
// app/runtime/sizes.py, but a number needs its unit: in a form, nobody who types 500 means bytes.

const DECIMAL = { base: 1000, names: ["B", "kB", "MB", "GB", "TB", "PB"] };
const BINARY = { base: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB", "PiB"] };
const UNITS = [DECIMAL, BINARY].flatMap((system) =>
  system.names.map((name, power) => ({ name, bytes: system.base ** power, system })),
);

// Gives the bytes. What could be read in two ways is refused, with the cause.
export function parseSize(text) {
  const [, number, word] = text.normalize("NFKC").trim().match(/^([\d.,][\d.,'’ ]*?) *([a-z]*)$/i) ?? [];
  if (!number) throw new Error("Write a size like 500 MB or 1.5 GiB.");
  const [whole, fraction] = digitsOf(number);
  if (!word && Number(whole + fraction) === 0) return 0;
  if (!word) throw new Error(`Add a unit, as in ${number} GB.`);
  const unit = unitNamed(word);
  const bytes = bytesIn(whole, fraction, unit);
  if (Number(fraction) && (unit.bytes === 1 || !bytes)) throw new Error("That is not a whole number of bytes.");
  if (!Number.isSafeInteger(bytes)) throw new Error("That size is too large.");
  return bytes;
}

// Gives the digits before and after the decimal mark, which is a point or a comma.
function digitsOf(number) {
  if (/^[1-9]\d{0,2}[.,]\d{3}$/.test(number)) {
    const [whole, rest] = number.split(/[.,]/);
    const small = rest.endsWith("0") ? Number(`${whole}.${rest}`) : `${whole}.${rest}0`;
    throw new Error(`${number} is read differently from country to country. Write ${whole}${rest} or ${small}.`);
  }
  const plain = number.match(/^(?=.*\d)(\d*)(?:[.,](\d+))?$/);
  if (plain) return [plain[1], plain[2] ?? ""];
  const grouped = number.match(/^([1-9]\d{0,2}([.,'’ ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/);
  if (grouped) return [grouped[1].replace(/\D/g, ""), grouped[3] ?? ""];
  throw new Error(`${number} is not a number. Write it like 1500 or 1.5.`);
}

function unitNamed(word) {
  const named = (wanted) => UNITS.find(({ name }) => name.toLowerCase() === wanted.toLowerCase());
  const unit = named(word.replace(/^bytes?$/i, "B").replace(/^[kmgtp]$/i, "$&B"));
  if (unit) return unit;
  throw new Error(`${word} is not a unit. Use B, kB, MB, GB, TB, or KiB, MiB, GiB, TiB.`);
}

const bytesIn = (whole, fraction, unit) =>
  Number((BigInt(whole + fraction) * BigInt(unit.bytes)) / 10n ** BigInt(fraction.length));

// The shortest spelling that parseSize reads as just these bytes, as [number, unit].
function spelling(bytes) {
  const exact = UNITS.filter((unit) => unit.bytes <= Math.max(bytes, 1))
    .map((unit) => [String(Number((bytes / unit.bytes).toFixed(2))), unit])
    .filter(([number, unit]) => bytesIn(...`${number}.`.split(".", 2), unit) === bytes);
  return exact.sort(([a, small], [b, large]) => a.length - b.length || large.bytes - small.bytes)[0];
}

// A quota or another limit, exactly, and so in the unit that it was typed in.
export function formatLimit(bytes) {
  const [number, unit] = spelling(bytes);
  return `${number} ${unit.name}`;
}

// Rounded, in binary units. Beside a `limit` that was typed in decimal ones, it is in those.
export function formatSize(bytes, limit = null) {
  const unit = limit && spelling(limit)[1];
  const { base, names } = unit?.bytes > 1 ? unit.system : BINARY;
  const step = Math.max(names.findLastIndex((_, power) => base ** power <= bytes), 0);
  return `${(bytes / base ** step).toFixed(step ? 1 : 0)} ${names[step]}`;
}

export const formatShare = (bytes, limit) => `${formatSize(bytes, limit)} of ${formatLimit(limit)}`;
