const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * Quotes each number that JSON.parse would change. Amounts are strings already, but an indexer's own fields arrive as
 * it spelled them, and may be bare integers of 78 digits.
 */
export function keepDigits(json: string): string {
  return json.replace(stringOrNumber, (token) => (token.startsWith('"') || survives(token) ? token : `"${token}"`));
}

function survives(token: string): boolean {
  const value = Number(token);
  return String(value) === token && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
}
